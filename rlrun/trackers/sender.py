"""Sends one run's folder to its tracker until its input closes: `python -m rlrun.trackers.sender FOLDER`.

It is a process of its own, which only reads the run's files, so a tracker can neither stop training nor change it.
"""

import io
import os
import re
import select
import signal
import statistics
import sys
import threading
import time
import traceback
import uuid
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import filelock

from rlrun.config import variables
from rlrun.config.tree import flatten
from rlrun.core import secrets
from rlrun.core.errors import explain
from rlrun.core.files import read_json, write_json
from rlrun.core.results import COMPLETE, SCORES, SWEEP_PLAN
from rlrun.core.types import Metrics
from rlrun.run.folder import RunFolder
from rlrun.run.logs import read_metrics
from rlrun.run.signals import heeded_signals
from rlrun.run.tracking import LOG, PATIENCE_SECONDS, PROGRESS
from rlrun.trackers.services import DEFAULT_VARIABLES, SERVICES, Description, History, Service

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_TRIES = 2, 60
_LAST_TRIES = 2
_SHORTEST_OF_SHELL = 8


def _hidden(text: str) -> str:
    """Without variables' values, or any password in a URL."""
    return re.sub(r"(?<=://)[^/\s]+(?=@)", "***", secrets.scrubbed(text))


class _ScrubbedLog(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(_hidden(text))
        return len(text)


def _by_step(rows: list[Metrics]) -> History:
    """Rows that share a step are averaged."""
    history = {}
    for step, group in groupby(rows, lambda row: int(row["step"])):
        alike = list(group)
        history[step] = {name: statistics.fmean(row[name] for row in alike) for name in alike[0] if name != "step"}
    return history


class Sender:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        stored = folder.stored_config()
        variables.remember(stored)
        self._config = variables.for_showing(stored)
        self.tracker = stored["tracker"]
        self._sent: dict[str, Any] = {"tracker": self.tracker, "key": uuid.uuid4().hex, "id": None, "step": -1}
        earlier = read_json(folder.path / PROGRESS) if (folder.path / PROGRESS).is_file() else {}
        if earlier.get("tracker") == self.tracker:
            self._sent |= earlier
        self._note(is_whole=False)
        self._service: Service | None = None

    def _description(self) -> Description:
        path, choices = self._folder.path, self._folder.choices()
        sweep = next((parent for parent in path.parents if (parent / SWEEP_PLAN).is_file()), None)
        config = choices | flatten({key: value for key, value in self._config.items() if key != "env_set"})
        config |= {key: sorted(set(values)) for key, values in self._folder.settings().items()}
        name = self._config["label"] or f"{choices.get('agent')} on {choices.get('env')}"
        if sweep:
            name += f" ({path.relative_to(sweep)})"
        return Description(path, name, sweep, config, self._sent["key"], self._sent["id"], self._sent["step"])

    def _results(self) -> tuple[list[Metrics], dict[str, Any]]:
        """A fused job is one tracked run, with the curve and the scores of its best setting."""
        folder = self._folder
        summary, settings = flatten(folder.summary()), folder.settings()
        if not (settings and summary.get("status") in COMPLETE):
            return read_metrics(folder.metrics), summary
        arrays = folder.curves(["best", "edges", "mean", "diverged", *SCORES])
        best, metric = int(arrays["best"]), summary["metric"]
        rows = [
            {"step": step, f"{metric}_mean": mean}
            for step, mean in zip(arrays["edges"][1:].tolist(), arrays["mean"][best].tolist(), strict=True)
        ]
        summary |= {name: float(arrays[name][best]) for name in SCORES} | {
            f"best.{key}": values[best] for key, values in settings.items()
        }
        return rows, summary | {"settings": len(arrays["diverged"]), "diverged": int(arrays["diverged"].sum())}

    def _note(self, **news: Any) -> None:
        self._sent |= news
        write_json(self._folder.path / PROGRESS, self._sent)

    def send(self, is_last: bool) -> None:
        service = self._service
        # After a failure, connect again to learn what arrived.
        self._service = None
        if not service:
            service = SERVICES[self.tracker](self._description())
            self._note(id=service.id)
        rows, summary = self._results()
        history = _by_step(rows)
        service.log(history)
        if is_last:
            service.finish(summary.get("status", "killed"), summary)
            self._note(step=max([self._sent["step"], *history]), is_whole=True)
        self._service = service


def _has_run_ended(seconds: float) -> bool:
    return bool(select.select([0], [], [], seconds)[0])


def _outlive_run_briefly() -> None:
    """A run that was killed cannot end us, and W&B would wait for its server for ever."""
    select.select([0], [], [])
    time.sleep(PATIENCE_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


def keep_sending(path: Path) -> None:
    sender = Sender(RunFolder(path))
    # The tracker's own variables, such as its key and address, come from the shell.
    secrets.remember({name: value for name, value in os.environ.items() if len(value) >= _SHORTEST_OF_SHELL})
    terminal = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    log = _ScrubbedLog((path / LOG).open("ab"), "utf-8", "backslashreplace", line_buffering=True)
    sys.stdout = sys.stderr = log
    for name, value in DEFAULT_VARIABLES.items():
        os.environ.setdefault(name, value)
    pause, last_tries, has_warned = 0, 0, False
    while last_tries < _LAST_TRIES:
        is_last = _has_run_ended(pause)
        try:
            sender.send(is_last)
            if is_last:
                return
            pause = _SECONDS_BETWEEN_LOOKS
        except Exception as error:
            log.write(traceback.format_exc())
            if not has_warned:
                cause = " ".join(_hidden(explain(error)).split())[:300]
                line = f"warning: tracker={sender.tracker} failed; training goes on. {cause}\n"
                with suppress(OSError):
                    os.write(terminal, line.encode())
            has_warned = True
            last_tries += is_last
            pause = _SECONDS_BETWEEN_TRIES


def main(path: Path) -> None:
    # A scheduler signals every process. The run then saves and exits, and its tracked run must still be closed.
    for number in heeded_signals():
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_outlive_run_briefly, daemon=True).start()
    with filelock.FileLock(path / ".tracker.lock"):
        keep_sending(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
