"""What Hydra's submitit launcher does not see to: Slurm's limit on arrays, and jobs that end without a word."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_USUAL_ARRAY_SIZE = 1001
_SECONDS_BETWEEN_LOOKS = 15


def _ask_slurm(*command: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    return None


def largest_array() -> int:
    found = re.search(r"^MaxArraySize\s*=\s*(\d+)", _ask_slurm("scontrol", "show", "config") or "", re.MULTILINE)
    return max(1, int(found[1])) if found else _USUAL_ARRAY_SIZE


class _Queue:
    """submitit asks only `sacct`, so on a cluster that keeps no accounts it would wait for a cancelled job forever."""

    def __init__(self) -> None:
        self._seen, self._latest, self._left = set[str](), set[str](), set[str]()
        self._next_look = 0.0

    def has_left(self, job: str) -> bool:
        """Only once it is missing twice, which gives its last files time to cross a network file system."""
        if time.monotonic() >= self._next_look:
            listing = _ask_slurm("squeue", "--me", "--all", "--array", "--noheader", "--format=%i")
            self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
            if listing is not None:
                self._left = self._seen - self._latest - set(listing.split())
                self._latest = set(listing.split())
                self._seen |= self._latest
        return job in self._left


@contextmanager
def waiting_for_every_job() -> Iterator[None]:
    """The plugin would return at the first job that is cancelled or lost, while the others are still queued."""
    from submitit import Job, SlurmJob

    results, queue = Job.results, _Queue()

    def unless_lost(job: Any) -> Any:
        while not job.done():
            if isinstance(job, SlurmJob) and job.state == "UNKNOWN" and queue.has_left(job.job_id):
                return [None]
            time.sleep(0.5)
        with suppress(Exception):
            return results(job)
        return [None]

    Job.results = unless_lost
    try:
        yield
    finally:
        Job.results = results
