"""One job of a sweep, in a process of its own.

Its standard input is a lifeline. When that closes, because the sweep was stopped or killed, it saves and exits.
"""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

from rlrun.run.signals import StopRequest

PROGRESS, DONE, LOG = ".progress", "done", "log.txt"
_GRACE_SECONDS = 60


def tell_progress(folder: Path, progress: object) -> None:
    """Through a file, which reaches the sweep from any machine that shares its folder."""
    with suppress(OSError):
        (folder / PROGRESS).write_text(str(progress))


def _hold_lifeline(stop: StopRequest) -> None:
    os.read(0, 1)
    stop.signal = stop.signal or signal.SIGTERM
    time.sleep(_GRACE_SECONDS)
    os._exit(stop.exit_status)


def work(path: Path, stop: StopRequest) -> int:
    from rlrun.run.claiming import BusyError, sole_writer
    from rlrun.run.folder import RunFolder
    from rlrun.run.training import Training

    last_told = 0.0

    def report(step: float, *_: object) -> None:
        nonlocal last_told
        if time.monotonic() - last_told > 0.2:
            last_told = time.monotonic()
            tell_progress(path, step)

    while not stop.signal:
        # A worker of an earlier attempt may still be saving here.
        with suppress(BusyError), sole_writer(path, patience=1.0):
            folder = RunFolder(path)
            summary = Training(stop, report).resume(folder, {})
            if summary["status"] == "interrupted":
                break
            return int(summary["status"] == "failed")
    return stop.exit_status


def main(path: Path, earlier_signals: list[int]) -> int:
    with StopRequest() as request:
        request.signal = request.signal or next(iter(earlier_signals), None)
        threading.Thread(target=_hold_lifeline, args=(request,), daemon=True).start()
        return work(path, request)
