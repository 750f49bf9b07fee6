"""Showing the warnings in a sweep's job logs, once each. Logs reach the sweep under any launcher."""

import re
from contextlib import suppress
from pathlib import Path

from rlrun.core.errors import WARNED, warn
from rlrun.sweep.plan import Job
from rlrun.sweep.worker import LOG

_SHOWN = ".warnings_shown"
"""Holds how many bytes of a job's log have been looked through."""
_OURS_OR_PYTHONS = re.compile(r"(?:\bwarning: |:\d+: (?=\w*Warning: ))(.+)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PATH_OR_ADDRESS = re.compile(r"(?<![\w.])/\S*|\b0x[\da-f]+")
_STEP = re.compile(r"(?<=step)s?[ _=-]?\d[\d,]*|\d[\d,]*(?= steps?\b)", re.IGNORECASE)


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
    said = {_gist(message, sweep) for message in WARNED}
    for gist, by_job in by_gist.items():
        if gist not in said:
            name, message = next(iter(by_job.items()))
            warn(f"{_COLOUR.sub('', message).strip()} [in {len(by_job):,} of {len(jobs):,} jobs, first in {name}]")
