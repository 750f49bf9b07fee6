"""The cores and memory that this process may use."""

import ctypes
import os
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rlrun.core.errors import InputError

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
MEMORY_SHARE = 0.5
"""What one buffer, batch or table may take of the machine's memory: loading a checkpoint needs a copy."""
CORES_VARIABLE = "RLRUN_CORES"
"""Tells a sweep's job its share of the cores, so that its config can stay that of the same run alone."""


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's, and those above it, whose limits hold too. Version 1 has a tree for each controller."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, place = line.split(":", 2)
            if controller in controllers.split(",") or not controllers:
                group = Path(place.lstrip("/"))
                yield from (_GROUPS / (controller if controllers else "") / own for own in (group, *group.parents))


def _numbers_in(*files: Path) -> list[int]:
    """Empty where there is no limit, which is written as max or −1."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for file in files for word in file.read_text().split()]
        return numbers if min(numbers) > 0 else []
    return []


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups("cpu"):
        quota = _numbers_in(group / "cpu.max") or _numbers_in(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if quota:
            count = min(count, max(1, quota[0] // quota[1]))
    # Slurm need not confine a job to the cores that it granted.
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    count = min(count, int(granted) or count) if granted.isdecimal() else count
    share = os.environ.get(CORES_VARIABLE) or str(count)
    if not share.isdecimal() or not int(share):
        raise InputError(f"{CORES_VARIABLE}={share} should be a whole number from 1.")
    return int(share)


def thread_count(threads: int | str) -> int:
    """The `threads` setting as a number, for work that scales to every core."""
    return threads if isinstance(threads, int) else cores()


def memory() -> int:
    import psutil

    files = [group / name for group in _control_groups("memory") for name in ("memory.max", "memory.limit_in_bytes")]
    limits = [limit for file in files for limit in _numbers_in(file)]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    return min([int(psutil.virtual_memory().total), *limits, *([address_space] if address_space > 0 else [])])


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
