"""Running one job's worker, wherever the launcher put us, and recording it if that crashes."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from rlrun.core.errors import InputError
from rlrun.core.machine import CORES_VARIABLE
from rlrun.run.folder import RunFolder
from rlrun.sweep.worker import DONE, tell_progress

STOP = ".stop"
"""While this file is in the sweep's folder, its jobs save and exit."""
LOG = "log.txt"
_STOPPED = {sign * number + shift for number in (signal.SIGINT, signal.SIGTERM) for sign, shift in ((-1, 0), (1, 128))}


def _run_worker(folder: Path, stop_file: Path, cores: int | None) -> int:
    share = {CORES_VARIABLE: str(cores), "OMP_NUM_THREADS": str(cores)} if cores else {}
    # Some variables are read only as a process starts. The worker reports a config that cannot be read.
    with suppress(InputError):
        share |= RunFolder(folder).stored_config().get("env_set", {})
    # -P keeps the working folder from shadowing installed packages.
    command = [sys.executable, "-P", "-X", "faulthandler", "-m", "rlrun.sweep.worker", str(folder)]
    with (
        (folder / LOG).open("ab") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=os.environ | share) as worker,
    ):
        while worker.poll() is None and not stop_file.exists():
            with suppress(subprocess.TimeoutExpired):
                worker.wait(0.2)
    return worker.wait()


def supervise(sweep: Path, job: str, cores: int | None = None, restarts: int = 0) -> None:
    """`restarts` is for a scheduler that signals every process before it requeues the job."""
    path, stop_file = sweep / job, sweep / STOP
    folder = RunFolder(path)
    for _ in range(restarts + 1):
        if stop_file.exists():
            break
        status = _run_worker(path, stop_file, cores)
        if status not in _STOPPED:
            if status and not (status == 1 and folder.traceback.exists()):
                _record_crash(folder, status)
            break
    tell_progress(path, DONE)


def _record_crash(folder: RunFolder, status: int) -> None:
    log = (folder.path / LOG).read_text(errors="replace").strip()
    if status < 0:
        cause = f"The process was killed by {signal.Signals(-status).name}."
    else:
        cause = log.rpartition("\n")[2].rpartition("InputError: ")[2] or f"The process exited with status {status}."
    with suppress(OSError):
        folder.traceback.write_text(f"{log}\n{cause}\n", encoding="utf-8")
        folder.write_summary({"steps": 0} | folder.summary() | {"status": "failed", "error": cause})
