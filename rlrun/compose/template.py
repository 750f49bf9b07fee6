"""The one path to a run's config: a template from the files, edits from the command line, then resolution.

A lone run, a sweep's point, a trial and a rerun differ only in where their template and their edits come from.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from rlrun.compose.interpolation import ResolverCache, escaped, interpolations, resolved
from rlrun.compose.overrides import ALIASES, FILE_KEYS, Edit
from rlrun.compose.tuning import PAIR, Tuning
from rlrun.config.groups import EnvConfig
from rlrun.config.run import RunConfig
from rlrun.config.tree import flatten, merged, overlap, put, select, texts, updated
from rlrun.core.errors import InputError, MissingValueError
from rlrun.families.registry import KINDS, completed_agent, parse_run
from rlrun.run.origin import FOLDER, SEED, Origin


@dataclass
class Template:
    """What the config files say for one choice of groups. Its interpolations are still open."""

    values: dict[str, Any]
    choices: dict[str, str]
    """The names of the agent, the env and the buffer."""
    hydra: dict[str, Any] = field(default_factory=dict)
    tuning: Tuning = field(default_factory=Tuning)
    copies: dict[str, str] = field(default_factory=dict)
    """For a stored run's config, its copy of each input file, by key."""
    import_folders: list[str] = field(default_factory=list)
    """Where workers, and later commands, find modules beside the user."""


def override_dirname(hydra: dict[str, Any], lines: Sequence[str]) -> str:
    style = select(hydra, "job.config.override_dirname") or {}
    excluded = {ALIASES.get(key, key) for key in style.get("exclude_keys", [])}
    kept = sorted(line for line in lines if line.partition("=")[0].lstrip("+~") not in excluded)
    return str(style.get("item_sep", ",")).join(kept).replace("=", style.get("kv_sep", "="))


class Point:
    """One run's config, ready to be resolved once its folder is known."""

    def __init__(
        self,
        template: Template,
        edits: Sequence[Edit],
        outside: ResolverCache,
        groups: Sequence[str] = (),
        job: Mapping[str, Any] | None = None,
    ) -> None:
        """`groups` are the overrides that chose the template; `job` is what a sweep adds to Hydra's node."""
        self._template, self._edits, self._outside = template, edits, outside
        self.overrides = [*groups, *(edit.line for edit in edits)]
        facts = {"overrides.task": self.overrides, "runtime.output_dir": "", **(job or {})}
        facts.setdefault("job.override_dirname", override_dirname(template.hydra, self.overrides))
        self.hydra = updated(template.hydra, escaped(facts) | {"job.env_set": "${env_set}"})
        self.values = self._edited(template.values)
        self.off_task = template.tuning.off_task(self.at("env")) if template.tuning.env else []
        """The env's keys that differ from what the tuned pair was tuned on."""
        if self.left_out:
            self.values = self._edited(template.tuning.untuned)

    def _edited(self, values: dict[str, Any]) -> dict[str, Any]:
        changes = [(edit.key, edit.value) for edit in self._edits]
        # Whatever `steps` a file or a stored run has gives way to a new budget in episodes.
        follows = [("steps", "${episodes}")] if dict(changes).get("episodes") is not None else []
        return updated(values, follows + changes)

    def _resolved(self, values: dict[str, Any], key: str, folder: str, **in_hydra: Any) -> Any:
        named_folder = {"run": {"dir": folder}} if folder and key != "hydra" else {}
        tree = values | {
            "hydra": merged(self.hydra, escaped({"runtime": {"output_dir": folder}} | named_folder | in_hydra))
        }
        variables = resolved(tree, "env_set", self._outside)
        named = {str(name): str(text) for name, text in variables.items()} if isinstance(variables, dict) else {}
        found = variables if key == "env_set" else resolved(tree, key, self._outside, named)
        return found | {"env_set": variables} if variables and not key else found

    def at(self, key: str, folder: Path | str = "") -> Any:
        """The resolved value of one key, which may be Hydra's."""
        return self._resolved(self.values, key, str(folder))

    @property
    def left_out(self) -> list[str]:
        return [PAIR] if self.off_task and self._template.tuning.untuned else []

    @cached_property
    def reads_folder(self) -> bool:
        return bool(re.search(r"output_dir|run\.dir|sweep\.(sub)?dir", interpolations(self.values)))

    def folder(self, key: str) -> tuple[Path, bool]:
        """`hydra.run.dir` or `hydra.sweep.dir`, and whether it is named by the clock and so may be renumbered."""
        name = self.at(key)
        if name is None or name == "???":
            raise InputError(f"{key} is required: add {key}=...")
        return Path(self._outside.absolute(str(name))), "${now:" in str(select({"hydra": self.hydra}, key))

    def config(self, folder: Path | str = "") -> RunConfig:
        values = self.at("", folder)
        for route, text in texts(values):
            if text == "???":
                key = ".".join(map(str, route))
                raise MissingValueError(f"{key} is required: add {key}=...")
        schema: Any = KINDS["env"].get(str(select(values, "env.kind")), EnvConfig)
        file_keys = {*FILE_KEYS, *(f"env.{key}" for key in schema.file_keys)}
        named = {key: path for key, path in flatten(values).items() if key in file_keys and isinstance(path, str)}
        paths = {key: path for key, path in named.items() if path not in schema.no_files}
        whole: dict[str, Any] = {key: self._outside.absolute(path) for key, path in paths.items()}
        whole["import_path"] = self._import_path(values.get("import_path"))
        values = updated(values, whole)
        return parse_run(values | {"agent": completed_agent(values.get("agent"), whole["import_path"])})

    def _import_path(self, given: Any) -> Any:
        if not isinstance(folders := given or [], list):
            return given
        return list(
            dict.fromkeys(self._outside.absolute(str(name)) for name in folders + self._template.import_folders)
        )

    def declared_keys(self) -> dict[str, Any]:
        """What a user's code adds to the agent's keys."""
        agent = self.at("agent")
        completed = completed_agent(agent, self._import_path(self.at("import_path")))
        return {key: value for key, value in completed.items() if agent.get(key) is None}

    def _followers(self, config: RunConfig) -> list[tuple[list[Any], str]]:
        """Found by resolving again with marks for the seed and the folder."""
        if not (self.reads_folder or "seed" in interpolations(self.values)):
            return []
        followers, stored = [], config.plain()
        with suppress(InputError):
            marked = self._resolved(self.values | {"seed": "\0s"}, "", "\0f", sweep={"dir": "\0d", "subdir": "\0u"})
            for route, marks in texts(marked):
                text = marks.replace("\0d/\0u", "\0f")
                if (
                    set(re.findall("\0.", text)) in ({"\0s"}, {"\0f"}, {"\0s", "\0f"})
                    and route != ("seed",)
                    and ".".join(map(str, route)) not in FILE_KEYS
                ):
                    with suppress(LookupError, TypeError):
                        put(stored, route, text)
                        followers.append((list(route), escaped(text).replace("\0s", SEED).replace("\0f", FOLDER)))
        return followers

    def origin(self, config: RunConfig) -> Origin:
        copies = {
            key: copy
            for key, copy in self._template.copies.items()
            if not any(_sets(edit, key) for edit in self._edits)
        }
        sources = {key: Path(copies.get(key, path)) for key, path in config.input_files().items()}
        return Origin(self.overrides, self._template.choices, sources, self._followers(config))

    def tuning_notes(self, config: RunConfig) -> list[str]:
        return self._template.tuning.notes(self.off_task, self._edits, config)


def _sets(edit: Edit, key: str) -> bool:
    return any(overlap(leaf, key) for leaf in edit.leaves)


def changed_config(stored: dict[str, Any], edits: Sequence[Edit], folder: Path) -> dict[str, Any]:
    """A stored config with edits made and resolved."""
    template = Template(escaped(stored), {}, {"runtime": {"cwd": escaped(str(Path.cwd()))}})
    return dict(Point(template, edits, ResolverCache()).at("", folder))


def resumed_values(stored: dict[str, Any], edits: Sequence[Edit], folder: Path) -> dict[str, Any]:
    """What the edits come to, by key."""
    for edit in edits:
        if edit.key.startswith("~"):
            raise InputError(f"{edit.key[1:]} cannot be removed in `rlrun resume`. Give it a value.")
    values = parse_run(changed_config(stored, edits, folder)).plain()
    keys = [key for edit in edits for key in edit.leaves]
    if (values["episodes"] is None) != (stored.get("episodes") is None):
        raise InputError("A run cannot change between a budget in steps and one in episodes.")
    return {key: select(values, key) for key in keys + (["steps"] if "episodes" in keys else [])}
