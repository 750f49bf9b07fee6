"""Sends one run's folder to its tracker until its input closes: `python -m rlrun.trackers.follower FOLDER`.

It is a process of its own, which only reads the run's files, so a tracker can neither stop training nor change it.
"""

import os
import select
import statistics
import sys
import traceback
from itertools import groupby
from pathlib import Path
from typing import Any

import filelock

from rlrun.config.tree import flatten
from rlrun.core.errors import explain
from rlrun.core.files import read_json, write_json
from rlrun.core.results import COMPLETE, SCORES, SWEEP_PLAN
from rlrun.core.types import Metrics
from rlrun.run.folder import RunFolder
from rlrun.run.logs import read_metrics
from rlrun.run.tracking import LOG, PROGRESS
from rlrun.trackers.services import SERVICES, Description, Service

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_TRIES = 2, 60


class Follower:
    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._path, self._config = folder, folder.path / PROGRESS, folder.stored_config()
        self.tracker = self._config["tracker"]
        earlier = read_json(self._path) if self._path.is_file() else {}
        self._sent: dict[str, Any] = (
            earlier if earlier.get("tracker") == self.tracker else {"tracker": self.tracker, "id": None, "step": -1}
        )
        self._service: Service | None = None

    def _description(self) -> Description:
        path, choices = self._folder.path, self._folder.choices()
        sweep = next((parent for parent in path.parents if (parent / SWEEP_PLAN).is_file()), None)
        # Variables may hold credentials.
        config = choices | flatten({key: value for key, value in self._config.items() if key != "env_set"})
        config |= {key: sorted(set(values)) for key, values in (self._folder.settings() or {}).items()}
        name = self._config["label"] or f"{choices.get('agent')} on {choices.get('env')}"
        name += f" ({path.relative_to(sweep)})" if sweep else ""
        return Description(path, name, "/".join(sweep.parts[-2:]) if sweep else None, config)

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

    def note(self, **news: Any) -> None:
        self._sent |= news
        write_json(self._path, self._sent, durable=False)

    def send(self, is_last: bool) -> None:
        """A resume makes again the rows after its checkpoint, and those that were sent are not sent twice."""
        if not self._service:
            self._service = SERVICES[self.tracker](self._description(), self._sent["id"])
            self.note(id=self._service.id)
        rows, summary = self._results()
        for step, group in groupby(
            (row for row in rows if row["step"] > self._sent["step"]), lambda row: int(row["step"])
        ):
            alike = list(group)
            self._service.log(
                step, {name: statistics.fmean(row[name] for row in alike) for name in alike[0] if name != "step"}
            )
            self.note(step=step)
        if is_last:
            self._service.finish(summary.get("status", "killed"), summary)
            self.note(is_whole=True)


def follow(path: Path) -> None:
    terminal, has_warned, is_last, pause = os.dup(2), False, False, 0
    with (path / LOG).open("ab") as log, filelock.FileLock(path / ".tracker.lock"):
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        follower = Follower(RunFolder(path))
        follower.note(is_whole=False)
        while not is_last:
            is_last, pause = bool(select.select([0], [], [], pause)[0]), _SECONDS_BETWEEN_LOOKS
            try:
                follower.send(is_last)
            except Exception as error:
                cause = explain(error)[:300]
                traceback.print_exc()
                if not has_warned:
                    os.write(
                        terminal, f"warning: tracker={follower.tracker} failed; training goes on. {cause}\n".encode()
                    )
                has_warned, pause = True, _SECONDS_BETWEEN_TRIES


if __name__ == "__main__":
    follow(Path(sys.argv[1]))
