"""Checkpoints: one safetensors file each, written atomically and checked on reading. No pickle."""

import hashlib
import json
import re
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from rlrun.core import lossless
from rlrun.core.errors import InputError, warn
from rlrun.core.files import replacing
from rlrun.core.types import Array, Metrics, State
from rlrun.migrations.runs import upgraded_checkpoint
from rlrun.run.journal import Journal, Losses, StoredRing

FORMAT = 3
"""Of checkpoints, summaries and sweeps' plans."""
_DOCUMENT, _ARRAY, _SUFFIX = "document", "$array", ".safetensors"


class DamagedCheckpointError(InputError):
    pass


@dataclass
class Checkpoint:
    step: int
    config: dict[str, Any]
    rows: list[Metrics]
    """The whole of metrics.csv at this step, so that a resumed run neither loses nor repeats a row."""
    clocks: dict[str, float]
    trainer: State
    """Where the trainer has a `Ring`, this has a `StoredRing`."""
    notes: list[str] = field(default_factory=list)
    """What a resume has had to do without."""
    episodes: int = 0
    """The rows that episodes.csv had at this step."""
    comparable_from: int = 0
    """As in `Evaluations`."""
    is_best: bool = False
    format: int = FORMAT
    """That of the rlrun which trained up to here."""


def refuse_newer(path: Path, version: int) -> None:
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, but this rlrun reads formats up to {FORMAT}. Upgrade rlrun.")


def _take_arrays(node: Any, path: str, arrays: dict[str, Array]) -> Any:
    """`node` with each array moved into `arrays` and a reference left in its place."""
    if isinstance(node, np.ndarray):
        if node.dtype.kind not in "biuf":
            raise TypeError(f"{path} is an array of {node.dtype}; a checkpoint holds arrays of numbers.")
        while path in arrays:
            path += "'"
        arrays[path] = np.asarray(node, order="C")
        return {_ARRAY: path}
    if isinstance(node, StoredRing):
        return {_ARRAY: asdict(node)}
    if isinstance(node, dict) and all(isinstance(key, str) and key != _ARRAY for key in node):
        return {key: _take_arrays(value, f"{path}/{key}", arrays) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_take_arrays(value, f"{path}/{index}", arrays) for index, value in enumerate(node)]
    if isinstance(node, np.generic):
        return node.item()
    if node is None or isinstance(node, str | int | float):
        return node
    raise TypeError(
        f"{path} is a {type(node).__name__} that a checkpoint cannot hold. "
        "Valid: NumPy arrays, numbers, text, None, lists, and dicts with text keys."
    )


def _put_back(node: dict[str, Any], arrays: dict[str, Array]) -> Any:
    if _ARRAY not in node:
        return node
    return StoredRing(**node[_ARRAY]) if isinstance(node[_ARRAY], dict) else arrays[node[_ARRAY]]


def _digest(arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    arrays: dict[str, Array] = {}
    state = _take_arrays(checkpoint.trainer, "trainer", arrays)
    document = vars(checkpoint) | {"trainer": state, "config": lossless.encode(checkpoint.config)}
    arrays[_DOCUMENT] = np.frombuffer(json.dumps(document).encode(), np.uint8)
    header = {"rlrun_format": str(FORMAT), "step": str(checkpoint.step), "sha256": _digest(arrays)}
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(arrays, partial, header)
        except SafetensorError as error:
            raise OSError(None, str(error), str(path)) from error
        # safetensors makes its file private; colleagues on a cluster need the usual mode.
        partial.chmod(mode)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            version = int(header["rlrun_format"])
            refuse_newer(path, version)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _digest(arrays) != header["sha256"]:
            raise ValueError("its checksum does not match")
        document = json.loads(arrays[_DOCUMENT].tobytes(), object_hook=lambda node: _put_back(node, arrays))
        document = upgraded_checkpoint(document, version, path.stem)
        return Checkpoint(**document | {"config": lossless.decode(document["config"])})
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedCheckpointError(f"{path} is damaged, or is not a checkpoint of rlrun ({error}).") from error


def _step_of(path: Path) -> int:
    if named := re.fullmatch(r"step_(\d+)", path.stem):
        return int(named[1])
    try:
        with safe_open(path, "numpy") as file:
            return int(file.metadata()["step"])
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        return -1


class Checkpoints:
    """A run's checkpoints/ folder: the latest few, and the best."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.best = folder / f"best{_SUFFIX}"
        self.journal = Journal(folder.parent / "replay")

    def periodic(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob(f"step_*{_SUFFIX}"), key=_step_of)

    def _newest_first(self) -> list[Path]:
        return sorted([*self.periodic(), *self.folder.glob(self.best.name)], key=_step_of, reverse=True)

    def latest_step(self) -> int | None:
        return next(map(_step_of, self._newest_first()), None)

    def at(self, step: int) -> Checkpoint | None:
        """None unless there is a whole one."""
        for path in self.periodic():
            if _step_of(path) == step:
                with suppress(DamagedCheckpointError):
                    return read_checkpoint(path)
        return None

    def retire_best(self, step: int) -> None:
        """Keep what an earlier evaluation chose, before another chooses anew."""
        retired = self.folder / f"best_until_{step}{_SUFFIX}"
        if self.best.exists() and not retired.exists():
            with replacing(retired) as partial:
                shutil.copyfile(self.best, partial)

    def save(self, checkpoint: Checkpoint, keep: int) -> None:
        write_checkpoint(self.folder / f"step_{checkpoint.step:09d}{_SUFFIX}", checkpoint)
        for old in self.periodic()[:-keep]:
            old.unlink()
        self.journal.release(checkpoint.trainer)

    def save_best(self, checkpoint: Checkpoint) -> None:
        write_checkpoint(self.best, replace(checkpoint, is_best=True))
        self.journal.release(checkpoint.trainer)

    def latest(self, set_aside: bool = False) -> Checkpoint | None:
        """The newest that is whole, the best included; None if there are none at all.

        With `set_aside`, damaged ones are renamed, so that they cannot outlast good ones.
        """
        damaged: list[Path] = []
        for path in self._newest_first():
            try:
                checkpoint = read_checkpoint(path)
            except DamagedCheckpointError as error:
                warn(str(error))
                damaged.append(path)
                continue
            if damaged:
                warn(f"Using {path.name}, from step {checkpoint.step:,}, instead.")
            for bad in damaged if set_aside else []:
                bad.replace(bad.with_suffix(".damaged"))
            return checkpoint
        if damaged:
            raise DamagedCheckpointError(
                f"Every checkpoint in {self.folder} is damaged. Move them away to resume from step 0."
            )
        return None

    def _with_rings(self, checkpoint: Checkpoint) -> tuple[Checkpoint, Losses]:
        state, losses = self.journal.read(checkpoint.trainer)
        return replace(checkpoint, trainer=state), losses

    def to_resume(self) -> Checkpoint | None:
        """The latest, with its rings. If some of their records are gone, an earlier one that has all, if one has."""
        latest = self.latest(set_aside=True)
        if latest is None:
            return None
        start, losses = self._with_rings(latest)
        if not losses.files:
            return start
        for path in reversed([path for path in self.periodic() if _step_of(path) < latest.step]):
            # Only one replay is in memory at a time.
            start = latest
            with suppress(DamagedCheckpointError):
                start, earlier_losses = self._with_rings(read_checkpoint(path))
                if not earlier_losses.files:
                    warn(f"{losses.cause} Going on from step {start.step:,} instead, which is exact.")
                    return start
        start = latest
        note = (
            f"{losses.cause} At step {latest.step:,}, {losses.records:,} of the replay's {losses.out_of:,} rows were "
            "lost. The networks were whole and training went on, but this run differs from an uninterrupted one."
        )
        warn(note)
        return replace(self._with_rings(latest)[0], notes=[*latest.notes, note])
