"""The one loop: advance, evaluate, log and save, each on its schedule."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.config import variables
from rlrun.config.run import RunConfig
from rlrun.core.errors import RunError, SettingError, suggest
from rlrun.core.stats import metric_names
from rlrun.core.terminal import plus_minus
from rlrun.core.trainer import Trainer
from rlrun.core.types import Array
from rlrun.run.best import SECONDS_BETWEEN_WRITES, BestCheckpoint
from rlrun.run.checkpoints import Checkpoint
from rlrun.run.evaluations import CLOCKS, Evaluations
from rlrun.run.folder import RunFolder
from rlrun.run.logs import EpisodesFile, MetricsFile
from rlrun.run.pauses import Pause, note_pause
from rlrun.run.repair import repair_best
from rlrun.run.signals import StopRequest
from rlrun.run.stopping import limit_reached, limits_of
from rlrun.run.tensorboard_log import TensorBoardLog

Report = Callable[[float, str, bool], None]
"""Told the step, the latest evaluation in words, and whether that is new."""

_SLICE_SECONDS, _MOST_PARTS_SHOWN = 0.25, 4


def _next_multiple(step: int, every: int) -> float:
    return (step // every + 1) * every if every else math.inf


class Loop:
    def __init__(
        self,
        config: RunConfig,
        trainer: Trainer,
        folder: RunFolder,
        start: Checkpoint | None,
        began: float,
        facts: dict[str, Any],
        notes: list[str],
        pause: Pause | None,
    ) -> None:
        """`facts` and `notes` are for the summary."""
        self._config = config
        self._trainer = trainer
        self._folder = folder
        self._facts = facts
        self._pause = pause
        self._is_fresh = start is None
        self._board = TensorBoardLog(folder.path / "tensorboard", trainer.step + 1 if start else 0)
        start = start or Checkpoint(0, {}, [], dict.fromkeys(CLOCKS, 0.0), {})
        self._began = began - start.clocks["seconds"]
        self._spent = {name: start.clocks[name] for name in ("eval_seconds", "save_seconds", "train_seconds")}
        self.rows = start.rows
        self._metrics = MetricsFile(folder.metrics, trainer.metric, self.rows)
        self._episodes = EpisodesFile(folder.path / "episodes.csv", trainer.episode_columns, start.episodes)
        self.metric, maximize = config.score(trainer.metric, trainer.maximize)
        self.evaluations = Evaluations(self.rows, self.metric, maximize, start.comparable_from)
        self._best_row = self.evaluations.best_row()
        self._notes = list(dict.fromkeys(start.notes + notes + repair_best(folder, self.evaluations)))
        self._best_checkpoint = BestCheckpoint(folder.checkpoints)
        self._saved_step = -1
        self._summarized_at = -math.inf
        self._slice = 1
        self._is_warm = False

    def run(self, stop: StopRequest, report: Report) -> None:
        """Train to the end, or until asked to stop; either way, save."""
        config, trainer = self._config, self._trainer
        if self._is_fresh:
            self._do_what_is_due(0)
        while not (self.stopped_by or self.is_paused or stop.signal):
            report(trainer.step, self.latest_in_words(), self._evaluated_now())
            before = trainer.step
            self._advance()
            self._do_what_is_due(before)
            with self._timing("save_seconds"):
                self._best_checkpoint.write_if_due()
        if self.stopped_by and config.eval_mode == "episodes" and not self._evaluated_now():
            self._evaluate()
            self._saved_step = -1
        self._save()
        if self._pause and self.is_paused:
            note_pause(self._folder.path, self._pause, self._trainer.scores_so_far() or self._scores_so_far())

    @property
    def is_paused(self) -> bool:
        is_due = self._pause and self._pause.is_due(self._trainer.step, self._spent["train_seconds"])
        return bool(is_due) and not self.stopped_by

    def _scores_so_far(self) -> dict[str, Array]:
        """An evaluation that is made only for this is not logged, since a run that never paused would lack it."""
        rows = self.rows
        if not (self._config.eval_mode == "episodes" and self._evaluated_now()):
            rows = [*rows, {"step": self._trainer.step, **self._trainer.evaluate()}]
        scores = replace(self.evaluations, rows=rows).scores()
        return {name: np.array([scores[name]]) for name in ("auc", "final")}

    @property
    def stopped_by(self) -> str | None:
        """What has ended the run, if anything has."""
        return limit_reached(self._config, self.evaluations, self._trainer.step, self._spent["train_seconds"])

    def _advance(self) -> None:
        """In slices of a fraction of a second, so that signals and the progress bar are heard."""
        config, trainer, step = self._config, self._trainer, self._trainer.step
        eval_every = {"episodes": config.eval.every, "interleaved": self._stride, "off": 0}[config.eval_mode]
        schedules = (eval_every, config.checkpoint.every, config.log_every)
        end = min(config.steps, self._pause.steps) if self._pause else config.steps
        goal = int(min(end, step + self._slice, *(_next_multiple(step, every) for every in schedules)))
        began = time.perf_counter()
        # The first slice is one step, and mostly compilation.
        with self._timing("train_seconds") if self._is_warm else nullcontext():
            trainer.advance(goal)
        self._is_warm = True
        if trainer.step != goal:
            raise RunError(f"{type(trainer).__name__}.advance({goal}) left its step at {trainer.step}.")
        self._episodes.add(trainer.finished_episodes())
        fitting = (goal - step) * _SLICE_SECONDS / max(time.perf_counter() - began, 1e-9)
        self._slice = max(1, int(min(fitting, 2 * self._slice)))

    @property
    def _stride(self) -> int:
        return math.ceil(1 / self._config.eval.pace)

    def _do_what_is_due(self, before: int) -> None:
        config, trainer, step = self._config, self._trainer, self._trainer.step
        if config.log_every and step % config.log_every == 0:
            self._board.add("train", step, trainer.diagnostics())
        if config.eval_mode == "episodes" and (step % config.eval.every == 0 or step == config.steps):
            self._evaluate()
        elif config.eval_mode == "interleaved" and step > before and step % self._stride == 0:
            count = int(step * config.eval.pace) - int((step - self._stride) * config.eval.pace)
            self._evaluate(count)
        if step and config.checkpoint.every and step % config.checkpoint.every == 0:
            self._save()

    @contextmanager
    def _timing(self, clock: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._spent[clock] += time.perf_counter() - began

    def _evaluate(self, interleaved_steps: int | None = None) -> None:
        trainer = self._trainer
        with self._timing("eval_seconds"):
            evaluations = (
                [trainer.evaluate()] if interleaved_steps is None else trainer.evaluate_steps(interleaved_steps)
            )
        step = trainer.step
        best_before = self._best_row
        for evaluation in evaluations:
            if (mean := f"{self.metric}_mean") not in evaluation:
                hint = suggest(mean, evaluation)
                raise SettingError(f"{type(trainer).__name__}.evaluate() did not report {mean}. {hint}")
            values = {name: float(value) for name, value in evaluation.items()}
            self._metrics.add({"step": step, **self._clocks(), **values})
            self._board.add("eval", step, values)
            self._best_row = max(self._best_row or values, values, key=self.evaluations.merit)
        if self._best_row is not best_before:
            with self._timing("save_seconds"):
                self._best_checkpoint.replace_with(self._checkpoint())
        if evaluations and time.monotonic() - self._summarized_at >= SECONDS_BETWEEN_WRITES:
            self._folder.write_summary(self.summary("running"))
            self._summarized_at = time.monotonic()

    def _evaluated_now(self) -> bool:
        return bool(self.rows) and self.rows[-1]["step"] == self._trainer.step

    def _clocks(self) -> dict[str, float]:
        clocks = {"seconds": time.perf_counter() - self._began, **self._spent}
        return {name: round(seconds, 3) for name, seconds in clocks.items()}

    def _checkpoint(self) -> Checkpoint:
        state = self._folder.checkpoints.journal.write(self._trainer.state())
        self._episodes.sync()
        return Checkpoint(
            step=self._trainer.step,
            config=variables.for_storing(self._config.plain()),
            rows=self.rows,
            clocks=self._clocks(),
            trainer=state,
            notes=self._notes,
            episodes=self._episodes.count,
            comparable_from=self.evaluations.comparable_from,
        )

    def _save(self) -> None:
        if self._saved_step != self._trainer.step:
            with self._timing("save_seconds"):
                self._best_checkpoint.write()
                self._folder.checkpoints.save(self._checkpoint(), self._config.checkpoint.keep)
            self._saved_step = self._trainer.step

    def latest_in_words(self) -> str:
        if not self.rows:
            return ""
        row = self.rows[-1]
        # Such as the return of each side.
        parts = [name for name in metric_names(row) if name.startswith("return_")]
        shown = dict.fromkeys([self.metric, *parts[:_MOST_PARTS_SHOWN]])
        return ", ".join(f"{name} {plus_minus(row[f'{name}_mean'], row.get(f'{name}_stderr'))}" for name in shown)

    def summary(self, status: str) -> dict[str, Any]:
        return {
            "status": status,
            "steps": self._trainer.step,
            **({"unit": "episodes"} if self._config.episodes else {}),
            **self._clocks(),
            **self.evaluations.summary(),
            "limits": limits_of(self._config),
            **({"notes": self._notes} if self._notes else {}),
            **self._facts,
        }

    def close(self) -> None:
        """After a failure, the best so far may still be waiting."""
        with closing(self._board):
            self._best_checkpoint.write()
