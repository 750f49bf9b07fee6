"""The files that describe a run."""

import platform
import shutil
import time
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.config.tree import put, updated
from rlrun.core.errors import InputError
from rlrun.core.files import PARTIAL, read_json, replacing, write_json
from rlrun.core.results import CONFIG, CURVES
from rlrun.core.types import Array
from rlrun.core.version import __version__
from rlrun.core.yaml_files import read_stored_yaml, write_yaml
from rlrun.families.registry import parse_run, upgraded
from rlrun.run.checkpoints import Checkpoints
from rlrun.run.claiming import has_writer
from rlrun.run.origin import FOLDER, SEED, Origin
from rlrun.run.record import note_command

FORMAT = 2
_FOLLOWERS = ".hydra/followers.yaml"
_PACKAGES = ("numpy", "torch", "tensorflow", "numba", "gymnasium", "hydra-core")


def refuse_newer(path: Path, document: Any, known: int) -> None:
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise InputError(f"{path} was not written by rlrun.")
    if document["format"] > known:
        raise InputError(
            f"{path} has format {document['format']}, but this rlrun reads formats up to {known}. Upgrade rlrun."
        )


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
        self._summary = path / "summary.json"
        self._versions: dict[str, str] = {}

    def exists(self) -> bool:
        return (self.path / CONFIG).is_file()

    def _copy_of(self, key: str, source: str) -> Path:
        return self.path / "inputs" / f"{key.removeprefix('env.')}{Path(source).suffix}"

    def describe(self, config: RunConfig, origin: Origin) -> None:
        """Write what a run starts from. The config goes last: once it is there, the run can be resumed."""
        (self.path / ".hydra").mkdir(exist_ok=True)
        for key, path in config.input_files().items():
            _place_copy(origin.sources[key], self._copy_of(key, path), origin.shared)
        write_yaml(self.path / ".hydra/overrides.yaml", origin.overrides)
        write_yaml(self.path / ".hydra/choices.yaml", origin.choices)
        if origin.followers:
            write_yaml(self.path / _FOLLOWERS, [list(follower) for follower in origin.followers])
        note_command(self.path, origin.command, origin.working_folder)
        write_yaml(self.path / CONFIG, config.plain())

    def change_config(self, changes: dict[str, Any]) -> None:
        """The stored config goes on naming the original input files, not their copies."""
        write_yaml(self.path / CONFIG, parse_run(updated(self.stored_config(), changes)).plain())
        followers = self.followers()
        kept = [[route, text] for route, text in followers if ".".join(map(str, route)) not in changes]
        if len(kept) < len(followers):
            write_yaml(self.path / _FOLLOWERS, kept)

    def stored_config(self) -> dict[str, Any]:
        self.summary()
        values = read_stored_yaml(self.path / CONFIG)
        if not isinstance(values, dict):
            raise InputError(f"{self.path / CONFIG} holds no config.")
        return upgraded(values)

    def config_from(self, values: dict[str, Any], changes: dict[str, Any] | None = None) -> RunConfig:
        """Stored `values`, reading this folder's copies of their input files, with `changes` made."""
        values = updated(upgraded(values), {})
        for route, text in self.followers():
            # The run may have been moved. Escaped text stays as it was stored.
            if FOLDER in text and "\\" not in text:
                put(values, route, text.replace(SEED, str(values["seed"])).replace(FOLDER, str(self.path)))
        config = parse_run(values)
        copies = {key: self._copy_of(key, path) for key, path in config.input_files().items()}
        config = config.with_files({key: copy for key, copy in copies.items() if copy.is_file()})
        return parse_run(updated(config.plain(), changes)) if changes else config

    def choices(self) -> dict[str, str]:
        """The names of the agent, env and buffer."""
        path = self.path / ".hydra/choices.yaml"
        return dict(read_stored_yaml(path)) if path.is_file() else {}

    def overrides(self) -> list[str]:
        path = self.path / ".hydra/overrides.yaml"
        return list(read_stored_yaml(path)) if path.is_file() else []

    def followers(self) -> list[tuple[list[Any], str]]:
        """As in `Origin`."""
        path = self.path / _FOLLOWERS
        return [(route, text) for route, text in read_stored_yaml(path)] if path.is_file() else []

    def write_settings(self, settings: dict[str, list[float]]) -> None:
        write_json(self.path / "settings.json", settings)

    def settings(self) -> dict[str, list[float]] | None:
        """The points of a sweep that this run advances together, by parameter, if it is fused."""
        path = self.path / "settings.json"
        return dict(read_json(path)) if path.is_file() else None

    def curves(self, names: Sequence[str] | None = None) -> dict[str, Array]:
        """What a prediction run found for each setting; empty for other runs."""
        path = self.path / CURVES
        if not path.is_file():
            return {}
        try:
            with np.load(path) as file:
                return {name: file[name] for name in names or file}
        except (EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged. Delete {self._summary}, and `rlrun resume` makes both.") from error

    def summary(self) -> dict[str, Any]:
        if not self._summary.is_file():
            return {}
        summary = read_json(self._summary)
        refuse_newer(self._summary, summary, FORMAT)
        return dict(summary)

    def status(self, summary: dict[str, Any]) -> str:
        """A killed run could not say so itself."""
        status = str(summary.get("status", "pending"))
        if status != "running" or has_writer(self.path):
            return status
        # It may have ended between the two looks.
        return str(self.summary().get("status")).replace("running", "killed")

    def write_summary(self, summary: dict[str, Any]) -> None:
        self._versions = self._versions or _versions()
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        write_json(self._summary, {"format": FORMAT, **summary, "updated": stamp, "versions": self._versions})

    def tidy(self) -> None:
        """Remove what a killed writer left half-written."""
        self.traceback.unlink(missing_ok=True)
        self.checkpoints.folder.mkdir(exist_ok=True)
        for leftover in [*self.path.rglob(f".*{PARTIAL}"), *self.checkpoints.folder.glob(".tmp*")]:
            leftover.unlink()
