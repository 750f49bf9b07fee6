"""The config files that a command can see, and Hydra's loader over them."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from hydra.core.config_store import ConfigStore
from hydra.plugins.config_source import ConfigResult
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from rlrun.compose import internals
from rlrun.compose.errors import plain_errors
from rlrun.compose.interpolation import ResolverCache, resolved, unresolved
from rlrun.compose.overrides import Assignment
from rlrun.compose.search_path import open_hydra, searchpath_folders, shadowed_files, warn_of_unread_files
from rlrun.compose.source import COMPOSING, read_values, spell_out
from rlrun.core.errors import InputError, suggest
from rlrun.run.folder import RunFolder

BUILT_IN_PRIMARY, _ADAPTED_PRIMARY = "config", "adapted_primary"


@dataclass
class Sources:
    """What `--config-dir`, `--config-name`, `hydra.searchpath` and `rlrun rerun` name, as whole paths."""

    config_dir: str | None = None
    config_name: str | None = None
    searchpath: list[str] = field(default_factory=list)
    stored: str | None = None
    """A run whose config takes the place of the files'."""

    @classmethod
    def from_command(
        cls, config_dir: str | None, config_name: str | None, assignments: Sequence[Assignment], stored: Path | None
    ) -> Self:
        folder = Path(config_dir).expanduser().absolute() if config_dir is not None else None
        if folder and not folder.is_dir():
            raise InputError(f"--config-dir {config_dir} is not a folder.")
        name = config_name and config_name.removesuffix(".yaml")
        if folder and folder.name == ".hydra" and name in (None, "config") and RunFolder(folder.parent).exists():
            return cls.from_command(None, None, assignments, stored or folder.parent)
        if stored and name:
            raise InputError("`rlrun rerun` takes no --config-name: it starts from the run's own config.")
        sources = cls(str(folder) if folder else None, name, [], str(stored) if stored else None)
        tree = sources.own_primary() or {}
        for item in assignments:
            if item.key == "hydra.searchpath":
                tree = {"hydra": {"searchpath": [] if item.prefix == "~" else item.value}}
        if entries := resolved(tree, "hydra.searchpath", ResolverCache()):
            sources.searchpath = list(map(str, searchpath_folders(entries)))
        return sources

    @property
    def folders(self) -> list[Path]:
        return [Path(name) for name in (self.config_dir, *self.searchpath) if name]

    def own_primary(self) -> dict[str, Any] | None:
        path = Path(self.config_dir or "", f"{self.config_name}.yaml")
        return read_values(path) if self.config_dir and self.config_name and path.is_file() else None


@contextmanager
def _quietly() -> Iterator[None]:
    # Hydra warns of a primary config without _self_, and again of a missing hydra.searchpath.
    with plain_errors(), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


class Library:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        for folder in sources.folders:
            if not folder.is_dir():
                raise InputError(f"The config folder {folder} is gone.")
            warn_of_unread_files(folder, sources.config_name)
        self.hydra = open_hydra(sources.folders)
        self._loader = self.hydra.config_loader
        self.primary = sources.config_name or BUILT_IN_PRIMARY
        self.own_groups: dict[str, str] | None = None
        """If the user's primary config does not build on the built-in one: the groups that it chooses itself."""
        if (own := sources.own_primary()) is not None and not self._builds_on_ours(own):
            self._adapt(own)

    def _builds_on_ours(self, own: dict[str, Any]) -> bool:
        if self.primary == BUILT_IN_PRIMARY:
            # Hydra would find the built-in file of that name first.
            self._store_as_primary(own)
        return any(default.config_path == BUILT_IN_PRIMARY for default in self.defaults([], RunMode.MULTIRUN).defaults)

    def _store_as_primary(self, values: dict[str, Any]) -> None:
        is_custom = isinstance(values.get("agent"), dict) and "_target_" in values["agent"]
        spell_out(Path(f"{self.sources.config_name}.yaml"), values, "", is_custom)
        ConfigStore.instance().store(_ADAPTED_PRIMARY, values)
        self.primary = _ADAPTED_PRIMARY

    def _adapt(self, own: dict[str, Any]) -> None:
        """Put before the user's defaults what the built-in primary would have given."""
        found = self.defaults([], RunMode.MULTIRUN)
        self.own_groups = {group: name for group, name in found.overrides.known_choices.items() if "hydra" not in group}
        present = {default.config_path for default in found.defaults}
        first: list[Any] = [name for name in ("schema/run@_here_", "hydra_setup") if name.split("@")[0] not in present]
        if {"agent", "env"} & set(self.own_groups):
            first += [{group: None} for group in ("family", "agent", "env", "buffer") if group not in self.own_groups]
        listed = own.get("defaults", [])
        self._store_as_primary(own | {"defaults": first + listed + ([] if listed else ["_self_"])})

    def defaults(self, overrides: list[str], mode: RunMode = RunMode.RUN, primary: str | None = None) -> Any:
        """Hydra's list of the files that `overrides` choose."""
        with _quietly():
            return self._loader.compute_defaults_list(primary or self.primary, overrides, mode)

    @contextmanager
    def composing(
        self, overrides: list[str], mode: RunMode = RunMode.RUN, primary: str | None = None
    ) -> Iterator[None]:
        """Within this, the user's files have their short names spelled out."""
        files = self.defaults(overrides, mode, primary).defaults if self.sources.folders else []
        places = [
            (default.config_path, default.package) for default in files if "hydra" not in default.package.split(".")
        ]
        packages = {path: package for path, package in places if all(p != path or to == package for p, to in places)}
        agents = [unresolved(self.file(path).config) for path, package in places if package == "agent"]
        agents += [unresolved(self.file(path).config).get("agent") for path, package in places if not package]
        token = COMPOSING.set((packages, any(isinstance(agent, dict) and "_target_" in agent for agent in agents)))
        try:
            with _quietly():
                yield
        finally:
            COMPOSING.reset(token)

    def load(self, overrides: list[str], mode: RunMode = RunMode.RUN, primary: str | None = None) -> DictConfig:
        with self.composing(overrides, mode, primary):
            try:
                return self._loader.load_configuration(primary or self.primary, overrides, mode)
            except KeyError as error:
                if isinstance(error, OmegaConfBaseException):
                    raise
                raise InputError(f"hydra.job.env_copy names {error}, which is not set.") from error

    def file(self, path: str) -> ConfigResult:
        with plain_errors():
            return next(source for source in self._loader.get_sources() if source.is_config(path)).load_config(path)

    def has(self, path: str) -> bool:
        return any(source.is_config(path) for source in self._loader.get_sources())

    def options(self, group: str) -> list[str]:
        return self._loader.get_group_options(group.partition("@")[0])

    def nested_options(self, group: str) -> list[str]:
        """Such as robots/arm, for FOLDER/env/robots/arm.yaml."""
        tops = [folder / group.partition("@")[0] for folder in self.sources.folders]
        found = (path.relative_to(top) for top in tops for path in top.glob("*/**/*.yaml"))
        return sorted({path.with_suffix("").as_posix() for path in found})

    def refuse_unknown(self, group: str, name: str) -> None:
        folder_name = group.partition("@")[0]
        for folder in self.sources.folders:
            if Path(folder_name, f"{name}.yaml") in shadowed_files(folder):
                raise InputError(f"{group}={name} is both built in and in {folder}. Rename your file.")
        if not self.has(f"{folder_name}/{name}"):
            options = self.options(group) + self.nested_options(group)
            is_gym_id = group == "env" and name.rpartition("-v")[2].isdigit()
            hint = f"For a Gymnasium id, write: env=gym env.id={name}. " if is_gym_id else ""
            raise InputError(f"Unknown {group}={name}. {hint}{suggest(name, options)}")
        if group == "experiment" and self._lands_in_its_own_key(f"experiment/{name}"):
            raise InputError(
                f"experiment/{name}.yaml should begin with the line `# @package _global_`. "
                "Without it, Hydra puts the file's values under the key `experiment`, where nothing reads them."
            )

    def _lands_in_its_own_key(self, path: str) -> bool:
        """A file that only includes others may leave the packages to them."""
        found = self.file(path)
        values = unresolved(found.config)
        overrides = any("override" in str(entry) and "hydra/" not in str(entry) for entry in values.get("defaults", []))
        return not found.header.get("package") and (overrides or list(values) != ["defaults"])

    def context(self, config: DictConfig) -> HydraContext:
        return HydraContext(self._loader, internals.Callbacks(config))
