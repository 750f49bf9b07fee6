"""Imports one family once, and forks a fresh worker for each job: `python -m rlrun.sweep.fork_server FAMILY`.

It reads a job's folder on each line of its input, and answers with the worker's exit status. It never trains, so each
worker starts from the same clean state, and a crash takes only its own job. The input is a lifeline too: when it
closes, because the sweep was stopped or killed, the worker saves and exits.
"""

import gc
import json
import os
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

from rlrun.run.signals import StopRequest, heeded_signals

LOG = "log.txt"
PROGRESS = ".progress"
DONE = "done"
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


def _work(path: Path, stop: StopRequest) -> int:
    from rlrun.run.claiming import BusyError, sole_writer
    from rlrun.run.folder import RunFolder
    from rlrun.run.pauses import ordered_pause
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
            summary = Training(stop, report, pause=ordered_pause(path)).resume(RunFolder(path), {})
            if summary["status"] == "interrupted":
                break
            return int(summary["status"] == "failed")
    return stop.exit_status


def _preload(family: str) -> None:
    gc.disable()
    # A job meets any failure again, and records it.
    with suppress(Exception):
        import psutil  # noqa: F401

        import rlrun.run.training  # noqa: F401
        from rlrun.core import plotting
        from rlrun.registry import FAMILIES

        FAMILIES[family].preload()
        plotting.warm_up()
    gc.freeze()
    gc.enable()


def _become_worker(folder: Path, signals: list[int]) -> int:
    import numpy as np

    with (folder / LOG).open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    # As in a new process, and unlike its siblings.
    np.random.seed()  # noqa: NPY002
    with StopRequest() as stop:
        stop.signal = stop.signal or next(iter(signals), None)
        threading.Thread(target=_hold_lifeline, args=(stop,), daemon=True).start()
        return _work(folder, stop)


def serve(family: str) -> int:
    signals: list[int] = []
    for number in heeded_signals():
        signal.signal(number, lambda received, _: signals.append(received))
    answers = os.dup(1)
    os.dup2(2, 1)
    # Elsewhere, system libraries do not survive a fork.
    may_fork = sys.platform == "linux"
    if may_fork:
        _preload(family)
    for line in sys.stdin.buffer:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            worker = os.fork() if may_fork else 0
        if not worker:
            os.close(answers)
            return _become_worker(Path(json.loads(line)), signals)
        with suppress(BrokenPipeError):
            os.write(answers, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
    os._exit(0)


if __name__ == "__main__":
    sys.exit(serve(sys.argv[1]))
