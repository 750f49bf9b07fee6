"""Starting and ending the process that sends a run to its tracker."""

import importlib.util
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, missing_extra, warn
from rlrun.core.files import read_json
from rlrun.run.folder import RunFolder
from rlrun.run.record import Record

PROGRESS, LOG = "tracker.json", "tracker.log"
PATIENCE_SECONDS = 45


def require_tracker(config: RunConfig) -> None:
    if config.tracker and not importlib.util.find_spec(config.tracker):
        raise missing_extra(f"tracker={config.tracker}", config.tracker)


def is_behind(run: Path) -> bool:
    """True if the run's tracker lacks some of it."""
    with suppress(InputError):
        return not read_json(run / PROGRESS).get("is_whole")
    return (run / LOG).exists()


@contextmanager
def tracked(config: RunConfig, run: Path, errors: IO[str] | None = None) -> Iterator[None]:
    """Warnings go to the file `errors`, if there is one."""
    if not config.tracker:
        yield
        return
    # Even if the sender never starts, a resume must see that there is something to send.
    (run / LOG).touch()
    command = [sys.executable, "-P", "-m", "rlrun.trackers.sender", str(run.absolute())]
    # A tracker's local store is relative to the folder in which the run began.
    working_folder = Record(run).working_folder
    place = working_folder if Path(working_folder).is_dir() else None
    variables = os.environ | config.env_set
    # In a session of its own, it and the tracker's helpers outlast a Ctrl-C or a kill, and send what is left.
    sender = subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=errors, cwd=place, env=variables, start_new_session=True
    )
    try:
        yield
    finally:
        try:
            sender.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(sender.pid, signal.SIGKILL)
            sender.wait()
        if is_behind(run):
            lack = f"tracker={config.tracker} lacks some of this run; see {run / LOG}. `rlrun resume` sends the rest."
            if errors:
                print(f"warning: {lack}", file=errors)
            else:
                warn(lack)


def catch_up(folder: RunFolder, errors: IO[str] | None = None) -> None:
    """Send what the tracker lacks of a finished run."""
    with tracked(folder.config(), folder.path, errors):
        pass
