"""The cores and memory that this process may use."""

import ctypes
import os
import sys
from pathlib import Path

from rlrun.core.errors import InputError

MEMORY_SHARE = 0.5
"""What one buffer, batch or table may take of the machine's memory: loading a checkpoint needs a copy."""
CORES_VARIABLE = "RLRUN_CORES"
"""Tells a sweep's job its share of the cores, so that its config can stay that of the same run alone."""


def _container_limit(name: str) -> list[int]:
    try:
        return [int(word) for word in (Path("/sys/fs/cgroup") / name).read_text().split()]
    except (OSError, ValueError):
        return []


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if quota := _container_limit("cpu.max"):
        count = min(count, max(1, quota[0] // quota[1]))
    share = os.environ.get(CORES_VARIABLE) or str(count)
    if not share.isdecimal() or not int(share):
        raise InputError(f"{CORES_VARIABLE}={share} should be a whole number from 1.")
    return int(share)


def thread_count(threads: int | str) -> int:
    """The `threads` setting as a number, for work that scales to every core."""
    return threads if isinstance(threads, int) else cores()


def memory() -> int:
    import psutil

    return min([int(psutil.virtual_memory().total), *_container_limit("memory.max")])


def keep_freed_memory() -> None:
    """Stop glibc from returning each update's temporaries to the system, only to fault them in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 2**28)
        mallopt(mmap_threshold, 2**25)


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse `size` bytes before they are allocated."""
    limit = memory() * MEMORY_SHARE
    if size > limit:
        raise InputError(
            f"{what} would take {size / 2**30:,.1f} GiB; the limit is {limit / 2**30:,.1f} GiB, "
            f"half of this machine's memory. {remedy}"
        )
