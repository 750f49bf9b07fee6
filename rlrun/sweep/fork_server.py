"""Imports one family once, and forks a fresh worker for each job: `python -m rlrun.sweep.fork_server FAMILY`.

It reads a job's folder on each line of its input, and answers with the worker's exit status. It never trains,
so each worker starts from the same clean state, and a crash takes only its own job.
"""

import gc
import json
import os
import signal
import sys
import warnings
from contextlib import suppress
from pathlib import Path

from rlrun.run.signals import heeded_signals
from rlrun.sweep.worker import LOG, main


def _preload(family: str) -> None:
    gc.disable()
    # A job meets any failure again, and records it.
    with suppress(Exception):
        import filelock  # noqa: F401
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
    return main(folder, signals)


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
