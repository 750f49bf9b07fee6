"""Making a folder for results, and being its only writer."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import filelock

from rlrun.core.errors import InputError
from rlrun.core.results import CONFIG, SWEEP_PLAN
from rlrun.core.terminal import pasteable

_LOCK = ".lock"


class BusyError(InputError):
    pass


def new_folder(path: Path, unique: bool) -> Path:
    """Make `path`. If `unique`, make a numbered neighbour when another run got there first."""
    try:
        for number in count(1):
            candidate = path if number == 1 else path.with_name(f"{path.name}_{number}")
            try:
                candidate.mkdir(parents=True, exist_ok=not unique)
                break
            except FileExistsError:
                if not unique or not candidate.exists():
                    raise
    except OSError as error:
        raise InputError(f"Cannot make the folder {pasteable(path)}: {error.strerror}.") from error
    return candidate.absolute()


@contextmanager
def folder_in_advance(path: Path, unique: bool) -> Iterator[Path]:
    """For a run that must know its folder before it can be checked. If it is then refused, what is still empty goes."""
    if not unique:
        refuse_overwrite(path)
    new_parents = [parent for parent in path.parents if not parent.exists()]
    existed = path.exists() and not unique
    made = new_folder(path, unique)
    try:
        yield made
    except InputError:
        with suppress(OSError):
            for folder in [] if existed else [made, *new_parents]:
                folder.rmdir()
        raise


def refuse_overwrite(path: Path) -> None:
    names = (CONFIG, SWEEP_PLAN, "metrics.csv", "results.csv", "summary.json", "checkpoints")
    if any(os.access(path / name, os.F_OK) for name in names):
        raise InputError(
            f"{pasteable(path)} already holds results. Continue them with `rlrun resume {pasteable(path)}`, "
            "or choose another folder."
        )


@contextmanager
def sole_writer(path: Path, patience: float = 0.2) -> Iterator[None]:
    """The system drops the lock when its process dies, so none goes stale. `has_writer` holds it for an instant."""
    lock = filelock.FileLock(path / _LOCK, timeout=patience)
    try:
        held = lock.acquire()
    except filelock.Timeout:
        raise BusyError(f"Another rlrun is writing to {path}. Stop it, or wait for it.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from error
    with held:
        yield


def has_writer(path: Path) -> bool:
    """It writes nothing, so it works on a read-only folder."""
    with suppress(OSError), (path / _LOCK).open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
