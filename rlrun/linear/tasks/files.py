"""Users' tasks, policies and trajectories, as .npz, .json or .yaml."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlrun.core.errors import InputError, suggest
from rlrun.core.files import read_json
from rlrun.core.machine import require_memory
from rlrun.core.types import Array
from rlrun.core.yaml_files import read_table_yaml
from rlrun.linear.tasks.checks import build_task, indices, numbers, probabilities
from rlrun.linear.tasks.task import Task

_MOST_ENTRIES = 250_000_000
_LARGEST_JSON = 2**28
TRAJECTORY_KEYS = ("states", "actions", "features")
_REFERENCE_RESULTS = "cases"
"""Where a file may keep results to check a learner against."""


class Trajectory(NamedTuple):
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


def read_arrays(path: Path) -> dict[str, Any]:
    """Of an .npz, or the one of an .npy."""
    try:
        if path.suffix.lower() == ".npy":
            return {"table": np.lib.format.open_memmap(path, "r")}
        with zipfile.ZipFile(path) as archive:
            require_memory(3 * sum(member.file_size for member in archive.infolist()), "It", "Use a smaller file.")
        with np.load(path, allow_pickle=False) as file:
            arrays = {name: np.asarray(table) for name, table in file.items()}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path} as arrays of numbers: {error}") from error
    entries = sum(table.size for table in arrays.values())
    if entries > _MOST_ENTRIES:
        raise InputError(f"{path} has {entries:,} entries; the limit is {_MOST_ENTRIES:,}. A task can list outcomes.")
    # Each entry becomes a float64.
    require_memory(24 * entries, f"Reading {path}", "Use a smaller file.")
    return arrays


def read_tables(path: Path, may_be_bare: bool = False) -> dict[str, Any]:
    """By name. A bare table is one that has none."""
    suffix = path.suffix.lower()
    if suffix == ".npz" or (suffix == ".npy" and may_be_bare):
        tables = read_arrays(path)
    elif suffix == ".json":
        tables = read_json(path, _LARGEST_JSON)
    elif suffix in (".yaml", ".yml"):
        tables = read_table_yaml(path)
    else:
        raise InputError(f"{path} should end in .npz, .json or .yaml.")
    if may_be_bare and isinstance(tables, list):
        return {"table": tables}
    if not isinstance(tables, dict):
        raise InputError(f"{path} should hold tables by name.")
    return {name: table for name, table in tables.items() if name != _REFERENCE_RESULTS}


def table_bytes(path: Path) -> bytes:
    tables = {str(name): numbers(name, table) + 0.0 for name, table in read_tables(path, may_be_bare=True).items()}
    return b"".join(f"{name} {tables[name].shape}".encode() + tables[name].tobytes() for name in sorted(tables))


def read_task(path: Path, for_control: bool = False) -> Task:
    tables = read_tables(path)
    with naming(path):
        return build_task(tables, for_control)


def read_policy(path: Path, key: str, in_play_s: Array, actions: int) -> Array:
    """The table named `key`, or the file's only one: each action's chance in each state, or each state's action."""
    tables, shape = read_tables(path, may_be_bare=True), (len(in_play_s), actions)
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


def read_trajectory(path: Path) -> Trajectory:
    tables = read_tables(path)
    with naming(path):
        for name in tables:
            if name not in TRAJECTORY_KEYS:
                raise InputError(f"Unknown key {name}. {suggest(str(name), TRAJECTORY_KEYS)}")
        states = _indices("states", tables)
        actions = _indices("actions", tables)
        if len(states) != len(actions) + 1:
            raise InputError(f"There are {len(actions)} actions, so {len(actions) + 1} states, not {len(states)}.")
        return Trajectory(states, actions, numbers("features", tables["features"]) if "features" in tables else None)
