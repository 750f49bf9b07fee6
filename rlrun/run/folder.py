"""The files that describe a run."""

import os
import platform
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from rlrun.config import variables
from rlrun.config.run import RunConfig
from rlrun.config.tree import put, updated, with_texts
from rlrun.core.errors import InputError
from rlrun.core.files import PARTIAL, read_json, replacing, write_json
from rlrun.core.results import CONFIG, read_curves, read_pruned, read_settings
from rlrun.core.secrets import scrubbed
from rlrun.core.types import Array
from rlrun.core.version import __version__
from rlrun.core.yaml_files import read_stored_yaml, write_yaml
from rlrun.migrations import runs
from rlrun.migrations.configs import upgraded
from rlrun.registry import parse_run
from rlrun.run.checkpoints import FORMAT, Checkpoint, Checkpoints, refuse_newer
from rlrun.run.claiming import has_writer
from rlrun.run.origin import FOLDER, SEED, DependentValue, Origin
from rlrun.run.projects import import_path_here
from rlrun.run.record import note_origin
from rlrun.run.variables import revealed

_DEPENDENT, _PER_RUN = ".hydra/followers.yaml", ".hydra/per_run.yaml"
_PACKAGES = ("numpy", "torch", "tensorflow", "numba", "gymnasium", "hydra-core")


class DamagedSummaryError(InputError):
    pass


@cache
def _versions() -> dict[str, str]:
    versions = {"rlrun": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        for found in metadata.distributions(name=package):
            versions.setdefault(package, found.version)
    return versions


def _place_copy(source: Path, copy: Path, may_link: bool) -> None:
    copy.parent.mkdir(exist_ok=True)
    with replacing(copy) as partial:
        partial.unlink(missing_ok=True)
        if may_link:
            # Not every file system has hard links.
            with suppress(OSError):
                partial.hardlink_to(source)
        if not partial.exists():
            shutil.copyfile(source, partial)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.metrics = path / "metrics.csv"
        self.traceback = path / "error.txt"
        self.summary_file = path / "summary.json"

    def exists(self) -> bool:
        """A colleague's run is one too, though its config may be private."""
        hydra = self.path / ".hydra"
        return hydra.is_dir() and (not os.access(hydra, os.X_OK) or (self.path / CONFIG).is_file())

    def _read_list(self, name: str) -> Any:
        path = self.path / name
        return read_stored_yaml(path) if os.access(path, os.R_OK) else []

    def _write_config(self, config: RunConfig, beside: dict[str, Any]) -> None:
        """If any value came from a variable, the folder is closed to others before it is written there."""
        hydra = self.path / ".hydra"
        is_private = bool(variables.secrets_in(config.plain()))
        hydra.mkdir(exist_ok=True)
        if is_private:
            hydra.chmod(0o700)
        for name, content in (beside | {CONFIG: config.plain()}).items():
            write_yaml(self.path / name, content)
        for path in hydra.iterdir() if is_private else []:
            path.chmod(0o600)

    def _copy_of(self, key: str, source: str) -> Path:
        return self.path / "inputs" / f"{key.removeprefix('env.')}{Path(source).suffix}"

    def describe(self, config: RunConfig, origin: Origin) -> None:
        """Write what a run starts from. The config goes last: once it is there, the run can be resumed."""
        for key, path in config.input_files().items():
            _place_copy(origin.sources[key], self._copy_of(key, path), origin.shared)
        note_origin(self.path, origin)
        files: dict[str, Any] = {".hydra/overrides.yaml": origin.overrides, ".hydra/choices.yaml": origin.choices}
        for name, dependent in ((_DEPENDENT, origin.dependent), (_PER_RUN, origin.per_run)):
            if dependent:
                files[name] = list(map(list, dependent))
        self._write_config(config, files)

    def change_config(self, changes: dict[str, Any]) -> None:
        """The stored config goes on naming the original input files, not their copies."""
        files = {}
        for name in (_DEPENDENT, _PER_RUN):
            if dependent := self._read_list(name):
                files[name] = [[route, text] for route, text in dependent if ".".join(map(str, route)) not in changes]
        self._write_config(parse_run(updated(self.stored_config(), changes)), files)

    def stored_config(self) -> dict[str, Any]:
        """With the values of its variables."""
        with suppress(DamagedSummaryError):
            self.summary()
        values = read_stored_yaml(self.path / CONFIG)
        if not isinstance(values, dict):
            raise InputError(f"{self.path / CONFIG} holds no config.")
        if variables.KEY not in values:
            values = runs.with_variables_listed(values, self.overrides())
        return upgraded(values, self.path)

    def config(self, changes: dict[str, Any] | None = None) -> RunConfig:
        return self.config_from(self.stored_config(), changes)

    def shown_config(self) -> dict[str, Any]:
        return variables.for_showing(self.stored_config())

    def values_in(self, checkpoint: Checkpoint) -> dict[str, Any]:
        """Its config, with the values of its variables as far as they can be found."""
        own = self.stored_config() if os.access(self.path / CONFIG, os.R_OK) else {}
        if variables.KEY in checkpoint.config:
            values = revealed(checkpoint.config, own)
        else:
            values = runs.with_variables_of_run(checkpoint.config, own)
        variables.refuse_missing(values, ["agent", "buffer", "device", "tracker"])
        return upgraded(values, self.path)

    def config_at(self, checkpoint: Checkpoint) -> RunConfig:
        return self.config_to_run(self.config_from(self.values_in(checkpoint)))

    def config_to_run(self, config: RunConfig) -> RunConfig:
        """Looking for the user's code in the project that the run is in now."""
        return config.model_copy(update={"import_path": import_path_here(config, self.path)})

    def config_from(self, values: dict[str, Any], changes: dict[str, Any] | None = None) -> RunConfig:
        """Stored `values`, reading this folder's copies of their input files, with `changes` made."""
        values = updated(values, {})
        for route, text in self.dependent_values():
            # The run may have been moved. Escaped text stays as it was stored.
            if FOLDER in text and "\\" not in text:
                put(values, route, text.replace(SEED, str(values["seed"])).replace(FOLDER, str(self.path)))
        config = parse_run(values)
        copies = {key: self._copy_of(key, path) for key, path in config.input_files().items()}
        config = config.with_files({key: copy for key, copy in copies.items() if copy.is_file()})
        return parse_run(updated(config.plain(), changes)) if changes else config

    def choices(self) -> dict[str, str]:
        """The names of the agent, env and buffer."""
        return dict(self._read_list(".hydra/choices.yaml"))

    def overrides(self) -> list[str]:
        return list(self._read_list(".hydra/overrides.yaml"))

    def dependent_values(self) -> list[DependentValue]:
        """As in `Origin`."""
        return list(self._read_list(_DEPENDENT))

    def per_run(self) -> list[DependentValue]:
        """As in `Origin`."""
        return list(self._read_list(_PER_RUN)) or self.dependent_values()

    def write_settings(self, settings: dict[str, list[float]]) -> None:
        write_json(self.path / "settings.json", settings)

    def settings(self) -> dict[str, list[float]]:
        return read_settings(self.path)

    def prune_settings(self, places: list[int]) -> None:
        write_json(self.path / "pruned.json", {"settings": sorted({*places, *read_pruned(self.path)})})

    def curves(self, names: Sequence[str] | None = None) -> dict[str, Array]:
        return read_curves(self.path, names)

    def summary(self) -> dict[str, Any]:
        if not self.summary_file.is_file():
            return {}
        try:
            summary = read_json(self.summary_file)
            version = int(summary["format"])
        except (ValueError, LookupError, TypeError) as error:
            raise DamagedSummaryError(f"{self.summary_file} is damaged. `rlrun resume` makes it again.") from error
        refuse_newer(self.summary_file, version)
        return runs.upgraded_summary(summary)

    def status(self, summary: dict[str, Any]) -> str:
        """A killed run could not say so itself."""
        status = str(summary.get("status", "pending"))
        if status != "running" or has_writer(self.path):
            return status
        # It may have ended between the two looks.
        return str(self.summary().get("status")).replace("running", "killed")

    def write_summary(self, summary: dict[str, Any]) -> None:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        messages = {key: with_texts(summary[key], scrubbed) for key in ("error", "notes") if key in summary}
        write_json(
            self.summary_file, {"format": FORMAT, **summary, **messages, "updated": stamp, "versions": _versions()}
        )

    def amend_summary(self, changes: dict[str, Any]) -> None:
        """It goes on naming the packages that trained the run."""
        write_json(self.summary_file, self.summary() | changes)

    def write_traceback(self, text: str) -> None:
        self.traceback.write_text(scrubbed(text), encoding="utf-8", errors="backslashreplace")

    def tidy(self) -> None:
        """Remove what a killed writer left half-written."""
        self.traceback.unlink(missing_ok=True)
        self.checkpoints.folder.mkdir(exist_ok=True)
        for leftover in [*self.path.rglob(f".*{PARTIAL}"), *self.checkpoints.folder.glob(".tmp*")]:
            leftover.unlink()
