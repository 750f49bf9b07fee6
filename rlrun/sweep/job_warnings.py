"""Showing a sweep's warnings once each: its own, and those in its jobs' logs. Logs reach it under any launcher."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rlrun.core.errors import LOGGER, warn
from rlrun.sweep.fork_server import LOG
from rlrun.sweep.plan import Job

_SHOWN = ".warnings_shown"
"""Holds how many bytes of a job's log have been looked through."""
_OURS_OR_PYTHONS = re.compile(r"(?:\bwarning: |:\d+: (?=\w*Warning: ))(.+)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PATH_OR_ADDRESS = re.compile(r"(?<![\w.])/\S*|\b0x[\da-f]+")
_STEP = re.compile(r"(?<=step)s?[ _=-]?\d[\d,]*|\d[\d,]*(?= steps?\b)", re.IGNORECASE)
_said: set[str] = set()


def _is_new(record: logging.LogRecord) -> bool:
    message = record.getMessage().removeprefix("warning: ")
    is_new = message not in _said
    _said.add(message)
    return is_new


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Python's too, which checking each point would repeat."""
    _said.clear()
    LOGGER.addFilter(_is_new)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, category, *_: warn(f"{category.__name__}: {message}")
            yield
    finally:
        LOGGER.removeFilter(_is_new)


def _unshown(folder: Path) -> list[str]:
    start = 0
    with suppress(OSError, ValueError):
        start = int((folder / _SHOWN).read_text())
    found = []
    with suppress(OSError), (folder / LOG).open("rb") as log:
        log.seek(start)
        for line in log:
            found += _OURS_OR_PYTHONS.findall(line.decode(errors="replace"))
        if found:
            (folder / _SHOWN).write_text(str(log.tell()))
    return found


def _gist(message: str, folder: Path) -> str:
    """What is left of a warning without its files and steps."""
    text = _COLOUR.sub("", message).partition("\n")[0].strip()
    # These may have spaces in them.
    for known in (folder.absolute(), Path.cwd()):
        text = text.replace(str(known), "/")
    return _STEP.sub("", _PATH_OR_ADDRESS.sub("", text))


def show_warnings(sweep: Path, jobs: list[Job]) -> None:
    """Those that neither the sweep's checks nor an earlier command have shown."""
    by_gist: dict[str, dict[str, str]] = {}
    for job in jobs:
        for message in _unshown(sweep / job.name):
            by_gist.setdefault(_gist(message, sweep / job.name), {}).setdefault(job.name, message)
    said = {_gist(message, sweep) for message in _said}
    for gist, by_job in by_gist.items():
        if gist not in said:
            name, message = next(iter(by_job.items()))
            warn(f"{_COLOUR.sub('', message).strip()} [in {len(by_job):,} of {len(jobs):,} jobs, first in {name}]")
