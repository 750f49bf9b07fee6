"""Users' tasks, policies and trajectories, as .npz, .json or .yaml."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.core.errors import InputError, suggest, warn
from rlrun.core.files import read_json
from rlrun.core.machine import require_memory
from rlrun.core.types import Array
from rlrun.core.yaml_files import read_stored_yaml, read_table_yaml
from rlrun.linear.tasks.checks import build_task, indices, numbers, probabilities
from rlrun.linear.tasks.task import Task

MOST_ENTRIES, _LARGEST_JSON = 250_000_000, 2**28
_TRAJECTORY_KEYS = ("states", "actions", "features")
_REFERENCE_RESULTS = "cases"
"""Where a file may keep results to check a learner against."""


@dataclass(frozen=True)
class Trajectory:
    states: Array
    actions: Array
    features: Array | None
    """Replaces the task's features, if the file has them."""


@contextmanager
def naming(source: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _claimed_entries(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """In numbers of eight bytes, which is what each entry becomes."""
    with archive.open(member) as file:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0)(
            file
        )
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > member.file_size:
        raise ValueError(f"the header of {member.filename} claims a shape of {shape}, which is more than it holds")
    return math.prod(shape) * math.ceil(dtype.itemsize / 8)


def read_npz(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = sum(_claimed_entries(archive, member) for member in archive.infolist())
        if entries > MOST_ENTRIES:
            raise InputError(
                f"{path} has {entries:,} entries; the limit is {MOST_ENTRIES:,}. A large task can list its outcomes."
            )
        require_memory(24 * entries, f"Reading {path}", "Use a smaller file.")
        with np.load(path, allow_pickle=False) as file:
            return dict(file)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path} as an .npz of numbers: {error}") from error


def _read_npy(path: Path) -> dict[str, Any]:
    try:
        # Mapped, so that a header cannot claim more than the file holds.
        return {"table": np.lib.format.open_memmap(path, "r")}
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as an .npy of numbers: {error}") from error


def _read_tables(path: Path, strict: bool = True, may_be_bare: bool = False) -> dict[str, Any]:
    read_yaml = read_table_yaml if strict else read_stored_yaml
    readers: dict[str, Callable[[Path], Any]] = {
        ".npz": read_npz,
        ".json": partial(read_json, most_bytes=_LARGEST_JSON),
        ".yaml": read_yaml,
        ".yml": read_yaml,
    }
    readers |= {".npy": _read_npy} if may_be_bare else {}
    if path.suffix.lower() not in readers:
        raise InputError(f"{path} should end in .npz, .json or .yaml.")
    tables = readers[path.suffix.lower()](path)
    tables = {"table": tables} if may_be_bare and isinstance(tables, list) else tables
    if not isinstance(tables, dict):
        raise InputError(f"{path} should hold tables by name.")
    return {name: table for name, table in tables.items() if name != _REFERENCE_RESULTS}


def table_bytes(path: Path) -> bytes:
    tables = {str(name): numbers(name, table) + 0.0 for name, table in _read_tables(path, may_be_bare=True).items()}
    return b"".join(f"{name} {tables[name].shape}".encode() + tables[name].tobytes() for name in sorted(tables))


def read_task(path: Path, strict: bool = True) -> Task:
    tables = _read_tables(path, strict)
    with naming(path):
        return build_task(tables)


def read_policy(path: Path, key: str, in_play_s: Array, actions: int) -> Array:
    """The table named `key`, or the file's only one: each action's chance in each state, or each state's action."""
    tables, shape = _read_tables(path, may_be_bare=True), (len(in_play_s), actions)
    with naming(path):
        if key not in tables and len(tables) != 1:
            raise InputError(f"It should hold a table named {key}, or only one, but has {', '.join(map(str, tables))}.")
        name = key if key in tables else next(iter(tables))
        table = numbers(name, tables[name])
        if table.shape not in (shape, shape[:1]):
            raise InputError(f"{name} has shape {table.shape}; it should be {shape}, or {shape[:1]} to list actions.")
        if table.ndim == 1:
            return np.asarray(np.eye(actions)[indices(name, table, actions)])
        return probabilities(name, np.where(in_play_s[:, None], table, 1 / actions))


def _indices(name: str, tables: dict[str, Any]) -> Array:
    if name not in tables:
        raise InputError(f"{name} is missing: a trajectory holds states and actions.")
    values = numbers(name, tables[name])
    if values.ndim != 1 or not len(values):
        raise InputError(f"{name} has shape {values.shape}; it should be one list that is not empty.")
    return indices(name, values)


def _refuse_unknown(tables: dict[str, Any]) -> None:
    for name in tables:
        if name not in _TRAJECTORY_KEYS:
            raise InputError(f"Unknown key {name}. {suggest(str(name), _TRAJECTORY_KEYS)}")


def recorded_steps(path: Path) -> int:
    tables = _read_tables(path)
    with naming(path):
        if "actions" not in tables:
            _refuse_unknown(tables)
        return len(_indices("actions", tables))


def read_trajectory(path: Path, strict: bool = True) -> Trajectory:
    tables = _read_tables(path, strict)
    with naming(path):
        if strict:
            _refuse_unknown(tables)
        elif unread := [str(name) for name in tables if name not in _TRAJECTORY_KEYS]:
            warn(f"{path}: nothing reads {', '.join(unread)}.")
        states, actions = _indices("states", tables), _indices("actions", tables)
        if len(states) != len(actions) + 1:
            raise InputError(f"There are {len(actions)} actions, so {len(actions) + 1} states, not {len(states)}.")
        return Trajectory(states, actions, numbers("features", tables["features"]) if "features" in tables else None)
