"""One progress display for all of a sweep's jobs, and word of each failure as it happens."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rlrun.compose.overrides import in_words
from rlrun.core.secrets import public_values
from rlrun.core.terminal import Progress, pasteable
from rlrun.run.signals import StopRequest
from rlrun.sweep.fork_server import DONE, PROGRESS
from rlrun.sweep.plan import Job, folder_of
from rlrun.sweep.supervisor import STOP


class Monitor:
    def __init__(self, sweep: Path, stop: StopRequest, points: int, done: int) -> None:
        self._sweep = sweep
        self._stop = stop
        self._progress = Progress(points, "points")
        self._done = done
        self._failed = 0
        self._watched: dict[str, tuple[Job, int]] = {}

    def watch(self, job: Job, steps: int) -> None:
        self._watched[job.name] = job, steps

    def _look(self) -> None:
        if self._stop.signal:
            with suppress(OSError):
                (self._sweep / STOP).touch()
        under_way = 0.0
        before = self._done
        for job, steps in list(self._watched.values()):
            with suppress(OSError, ValueError):
                progress = (self._sweep / job.name / PROGRESS).read_text()
                if progress == DONE:
                    del self._watched[job.name]
                    self._done += job.size
                    self._report_failure(job)
                else:
                    under_way += job.size * int(progress) / steps
        if not self._stop.signal:
            note = f"{self._failed} failed" if self._failed else ""
            self._progress.update(self._done + under_way, note, news=self._done > before)

    def _report_failure(self, job: Job) -> None:
        folder = folder_of(self._sweep, job)
        if (summary := folder.summary()).get("status") == "failed":
            self._failed += job.size
            name = in_words(public_values(job.case.labels | job.point)) or job.name
            print(f"failed: {name}: {summary['error']} See {pasteable(folder.traceback)}", file=sys.stderr)

    @contextmanager
    def showing(self) -> Iterator[None]:
        """On a thread, since launchers block until their jobs end."""
        over = threading.Event()

        def keep_looking() -> None:
            while not over.wait(0.1 + len(self._watched) / 500):
                self._look()

        thread = threading.Thread(target=keep_looking, daemon=True)
        with self._progress:
            thread.start()
            try:
                yield
            finally:
                over.set()
                thread.join()
                self._look()
