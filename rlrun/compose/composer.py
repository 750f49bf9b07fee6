"""Choosing an agent, an env and a buffer that go together, and composing their config."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig

from rlrun.compose.overrides import Assignment
from rlrun.compose.resolve import plain_errors, unresolved
from rlrun.compose.search_path import BUILT_IN, USER_SCHEME, shadowed_files
from rlrun.core.errors import InputError, suggest
from rlrun.core.yaml_files import read_yaml
from rlrun.families.registry import BUILT_IN_FAMILIES, KINDS, schema_of


@dataclass(frozen=True)
class Composed:
    config: DictConfig
    choices: dict[str, str]
    """The names of the agent, the env and the buffer."""
    overrides: list[str]
    """What Hydra was given."""

    @property
    def values(self) -> dict[str, Any]:
        return unresolved(self.config)


class Composer:
    def __init__(self, loader: ConfigLoader, config_name: str = "config") -> None:
        self._loader, self.config_name = loader, config_name
        paths = [str(element.path) for element in loader.get_search_path().get_path()]
        folders = [path.removeprefix(USER_SCHEME) for path in paths if path.startswith(USER_SCHEME)]
        self.config_dir = folders[0] if folders else None

    def options(self, group: str) -> list[str]:
        return self._loader.get_group_options(group)

    def load(self, overrides: list[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        with plain_errors():
            return self._loader.load_configuration(self.config_name, overrides, mode)

    def schema(self, group: str, name: str) -> Any:
        """The schema that `group=name` builds on."""
        path = BUILT_IN / group / f"{name}.yaml"
        if path.is_file():
            # Each starts with /schema/GROUP/KIND@_here_. Reading that is much quicker than composing.
            return KINDS[group][read_yaml(path)["defaults"][0].rpartition("/")[2].partition("@")[0]]
        return schema_of(group, unresolved(self.load([f"{group}={name}"])).get(group))

    def buffer_of(self, agent: str) -> str:
        return str(self.schema("agent", agent).buffer_kind)

    def members(self, group: str, family: str) -> list[str]:
        built_in = sorted(path.stem for path in (BUILT_IN / group).glob("*.yaml"))
        return [name for name in built_in if self.schema(group, name).family == family]

    def refuse_unknown(self, group: str, name: str) -> None:
        if self.config_dir and Path(group, f"{name}.yaml") in shadowed_files(Path(self.config_dir)):
            raise InputError(f"{group}={name} is both built in and in {self.config_dir}. Rename your file.")
        if name not in self.options(group):
            is_gym_id = group == "env" and name.rpartition("-v")[2].isdigit()
            hint = f"For a Gymnasium id, write: env=gym env.id={name}. " if is_gym_id else ""
            raise InputError(f"Unknown {group}={name}. {hint}{suggest(name, self.options(group))}")

    def _named(self, groups: Sequence[Assignment]) -> dict[str, str]:
        """The groups that the command line or an experiment chose."""
        for group in groups:
            if group.key in KINDS or group.text != "null":
                self.refuse_unknown(group.key, str(group.parsed.value()))
        with plain_errors():
            lines = [group.for_hydra() for group in groups]
            defaults = self._loader.compute_defaults_list(self.config_name, lines, RunMode.RUN)
        return {key: str(name) for key, name in defaults.overrides.override_choices.items() if key in KINDS}

    def _partners(self, named: dict[str, str]) -> tuple[dict[str, str], str]:
        """All three choices, and the family whose defaults apply."""
        families = {group: self.schema(group, named[group]).family for group in ("env", "agent") if group in named}
        family = next((name for name in families.values() if name in BUILT_IN_FAMILIES), "sac")
        defaults = BUILT_IN_FAMILIES[family]
        agent, env = named.get("agent", defaults.default_agent), named.get("env", defaults.default_env)
        buffer = named.get("buffer", self.buffer_of(agent))
        if families.get("agent", family) not in (family, "custom"):
            valid = ", ".join(self.members("env", families["agent"]))
            raise InputError(f"agent={agent} and env={env} do not go together. Valid for {agent}: env={valid}.")
        if (
            families.get("agent") != "custom"
            and self.schema("buffer", buffer) is not KINDS["buffer"][self.buffer_of(agent)]
        ):
            raise InputError(
                f"agent={agent} and buffer={buffer} do not go together. Valid: buffer={self.buffer_of(agent)}."
            )
        return {"agent": agent, "env": env, "buffer": buffer}, family

    def compose(self, assignments: Sequence[Assignment]) -> Composed:
        """One run's config, with partners for whatever was not named."""
        choices, family = self._partners(self._named([item for item in assignments if item.is_group]))
        keys = {item.key for item in assignments}
        added = [f"{group}={name}" for group, name in (choices | {"family": family}).items() if group not in keys]
        # Tuned values are composed last, and must not undo a user's own buffer file.
        if not (BUILT_IN / "buffer" / f"{choices['buffer']}.yaml").is_file() and "tuned/pair" not in keys:
            added.append("~tuned/pair")
        overrides = added + [item.for_hydra() for item in assignments]
        return Composed(self.load(overrides), choices, overrides)

    def import_path(self, values: dict[str, Any]) -> dict[str, Any]:
        """The change that lets workers, and later commands, find modules beside the user."""
        folders = [*(values.get("import_path") or []), str(Path.cwd()), self.config_dir]
        return {"import_path": list(dict.fromkeys(filter(None, folders)))}


def output_folder(config: DictConfig, mode: str) -> tuple[Path, bool]:
    """`hydra.run.dir` or `hydra.sweep.dir`, and whether it was named by the clock and so may be renumbered."""
    node = config.hydra[mode]
    with plain_errors():
        return Path(str(node.dir)).expanduser(), "${now:" in unresolved(node)["dir"]
