"""Running jobs' workers, one after another, wherever the launcher put us, and recording any that crashes."""

import json
import os
import selectors
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from rlrun.config.variables import remember, secrets_in
from rlrun.core.errors import InputError
from rlrun.core.machine import CORES_VARIABLE, cores
from rlrun.core.secrets import scrubbed_bytes
from rlrun.registry import family_of_kind
from rlrun.run.folder import RunFolder
from rlrun.run.signals import STOPPING
from rlrun.sweep.fork_server import DONE, LOG, tell_progress
from rlrun.sweep.plan import Job

STOP = ".stop"
"""While this file is in the sweep's folder, its jobs save and exit."""
_STOPPED = {status for number in STOPPING for status in (-number, 128 + number)}


class Supervisor:
    """It keeps a fork server for as long as jobs have the same family and variables."""

    def __init__(self, sweep: Path, share: int | None) -> None:
        self._sweep = sweep
        self._stop_file = sweep / STOP
        self._share = {CORES_VARIABLE: str(share), "OMP_NUM_THREADS": str(share)} if share else {}
        self._server: subprocess.Popen[bytes] | None = None
        self._serves: object = None

    def _server_for(self, folder: Path) -> subprocess.Popen[bytes]:
        stored = {}
        # The worker reports a config that cannot be read.
        with suppress(InputError):
            stored = RunFolder(folder).stored_config()
        # Some variables are read only as a process starts.
        variables = stored.get("env_set", {})
        family = family_of_kind(stored.get("agent", {}).get("kind")).serves
        if not self._server or self._serves != (family, variables) or self._server.poll() is not None:
            self.close()
            # -P keeps the working folder from shadowing installed packages.
            command = [sys.executable, "-P", "-X", "faulthandler", "-m", "rlrun.sweep.fork_server", family]
            environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, **self._share, **variables}
            with (folder / LOG).open("ab") as log:
                self._server = subprocess.Popen(
                    command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment
                )
            self._serves = family, variables
        return self._server

    def _run_worker(self, folder: Path) -> int:
        (folder / LOG).touch()
        server = self._server_for(folder)
        assert server.stdin and server.stdout
        with suppress(BrokenPipeError):
            server.stdin.write(json.dumps(str(folder.absolute())).encode() + b"\n")
        with selectors.DefaultSelector() as selector:
            selector.register(server.stdout, selectors.EVENT_READ)
            while not selector.select(0.2):
                if self._stop_file.exists():
                    server.stdin.close()
        status = int(server.stdout.readline() or server.wait())
        if status in _STOPPED or server.stdin.closed:
            self.close()
        return status

    def run(self, job: str, restarts: int = 0) -> None:
        """`restarts` is for a scheduler that signals every process before it requeues the job."""
        folder = RunFolder(self._sweep / job)
        tell_progress(folder.path, 0)
        for _ in range(restarts + 1):
            if self._stop_file.exists():
                break
            status = self._run_worker(folder.path)
            _scrub_log(folder)
            if status not in _STOPPED:
                if status and not (status == 1 and folder.traceback.exists()):
                    _record_crash(folder, status)
                break
        tell_progress(folder.path, DONE)

    def close(self) -> None:
        if self._server:
            with self._server as server:
                assert server.stdin
                server.stdin.close()
        self._server = None


class LocalLauncher:
    """This machine's supervisors. They outlast a batch of jobs, so that a search imports its family only once."""

    def __init__(self, sweep: Path) -> None:
        self._sweep = sweep
        self._supervisors: list[Supervisor] = []

    def run(self, jobs: list[Job], count: int, is_made_ready: Callable[[Job], bool]) -> None:
        """`count` at a time, which share the cores equally."""
        if count != len(self._supervisors):
            self.close()
            self._supervisors = [Supervisor(self._sweep, cores() // count) for _ in range(count)]
        waiting = iter(jobs)

        def take_turns(supervisor: Supervisor) -> None:
            for job in filter(is_made_ready, waiting):
                supervisor.run(job.name)

        with ThreadPoolExecutor(count) as pool:
            list(pool.map(take_turns, self._supervisors))

    def close(self) -> None:
        for supervisor in self._supervisors:
            supervisor.close()


def _scrub_log(folder: RunFolder) -> None:
    """The user's code may have printed a variable's value, and compiled code writes past any filter."""
    with suppress(InputError, OSError):
        stored = folder.stored_config()
        if not secrets_in(stored):
            return
        remember(stored)
        log = (folder.path / LOG).read_bytes()
        if (clean := scrubbed_bytes(log)) != log:
            (folder.path / LOG).write_bytes(clean)


def _record_crash(folder: RunFolder, status: int) -> None:
    log = (folder.path / LOG).read_text(errors="replace").strip()
    if status < 0:
        cause = f"The process was killed by {signal.Signals(-status).name}."
    else:
        cause = log.rpartition("\n")[2].rpartition("InputError: ")[2] or f"The process exited with status {status}."
    record_failure(folder, cause, log)


def record_failure(folder: RunFolder, cause: str, log: str = "") -> None:
    with suppress(OSError):
        folder.write_traceback(f"{log}\n{cause}\n")
        folder.write_summary({"steps": 0} | folder.summary() | {"status": "failed", "error": cause})
