"""The one loop: advance, evaluate, log and save, each on its schedule."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import RunError, SettingError, suggest
from rlrun.core.stats import metric_names
from rlrun.core.terminal import plus_minus
from rlrun.core.trainer import Trainer
from rlrun.core.types import Metrics
from rlrun.run.best import SECONDS_BETWEEN_WRITES, BestCheckpoint
from rlrun.run.checkpoints import Checkpoint
from rlrun.run.folder import RunFolder
from rlrun.run.logs import EpisodesFile, MetricsFile
from rlrun.run.signals import StopRequest
from rlrun.run.stopping import limits_of, reached_target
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
        origin: dict[str, Any],
        notes: list[str],
    ) -> None:
        """`origin` and `notes` are for the summary."""
        self._config, self._trainer, self._folder, self._provenance = config, trainer, folder, origin
        self.metric, self._maximize = config.score(trainer.metric, trainer.maximize)
        self._mean, self._stderr = f"{self.metric}_mean", f"{self.metric}_stderr"
        self._origin = began - (start.clocks["seconds"] if start else 0.0)
        self._spent = {name: start.clocks[name] if start else 0.0 for name in ("eval_seconds", "save_seconds")}
        # Format 1 had no clock for training alone.
        rest = start.clocks["seconds"] - sum(self._spent.values()) if start else 0.0
        self._spent["train_seconds"] = start.clocks.get("train_seconds", rest) if start else 0.0
        self._fresh, self._notes = start is None, (start.notes if start else []) + notes
        self._metrics = MetricsFile(folder.metrics, trainer.metric, start.rows if start else [])
        self._episodes = EpisodesFile(
            folder.path / "episodes.csv", trainer.episode_columns, start.episodes if start else 0
        )
        self._board = TensorBoardLog(folder.path / "tensorboard", trainer.step + 1 if start else 0)
        self._best = max(map(self._merit, self.rows), default=-math.inf)
        self._best_checkpoint = BestCheckpoint(folder.checkpoints)
        self._saved_step, self._summarized_at = -1, -math.inf
        self._slice, self._is_warm = 1, False

    @property
    def rows(self) -> list[Metrics]:
        return self._metrics.rows

    def run(self, stop: StopRequest, report: Report) -> None:
        """Train to the end, or until asked to stop; either way, save."""
        config, trainer = self._config, self._trainer
        if self._fresh:
            self._do_what_is_due(0)
        while not (self.stopped_by or stop.signal):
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

    @property
    def stopped_by(self) -> str | None:
        """What has ended the run, if anything has."""
        config = self._config
        if reached_target(config, self.rows, self._mean, self._maximize):
            return "target"
        if self._trainer.step >= config.steps:
            return "steps"
        return "seconds" if self._spent["train_seconds"] >= (config.stop.seconds or math.inf) else None

    def _advance(self) -> None:
        """In slices of a fraction of a second, so that signals and the progress bar are heard."""
        config, trainer, step = self._config, self._trainer, self._trainer.step
        eval_every = {"episodes": config.eval.every, "interleaved": self._stride, "off": 0}[config.eval_mode]
        schedules = (eval_every, config.checkpoint.every, config.log_every)
        goal = int(min(config.steps, step + self._slice, *(_next_multiple(step, every) for every in schedules)))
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
            results = [trainer.evaluate()] if interleaved_steps is None else trainer.evaluate_steps(interleaved_steps)
        self._log(results)

    def _log(self, evaluations: list[Metrics]) -> None:
        step, best_before = self._trainer.step, self._best
        for evaluation in evaluations:
            if self._mean not in evaluation:
                name, hint = type(self._trainer).__name__, suggest(self._mean, evaluation)
                raise SettingError(f"{name}.evaluate() did not report {self._mean}. {hint}")
            values = {name: float(value) for name, value in evaluation.items()}
            self._metrics.add({"step": step, **self._clocks(), **values})
            self._board.add("eval", step, values)
            self._best = max(self._best, self._merit(values))
        # If the metric has had no value yet, there is still a best checkpoint: the first.
        if self._best > best_before or (evaluations and len(self.rows) == len(evaluations)):
            with self._timing("save_seconds"):
                self._best_checkpoint.replace_with(self._checkpoint())
        if evaluations and time.monotonic() - self._summarized_at >= SECONDS_BETWEEN_WRITES:
            self._folder.write_summary(self.summary("running"))
            self._summarized_at = time.monotonic()

    def _merit(self, row: Metrics) -> float:
        score = row[self._mean] if self._maximize else -row[self._mean]
        return -math.inf if math.isnan(score) else score

    def _evaluated_now(self) -> bool:
        return bool(self.rows) and self.rows[-1]["step"] == self._trainer.step

    def _clocks(self) -> dict[str, float]:
        clocks = {"seconds": time.perf_counter() - self._origin, **self._spent}
        return {name: round(seconds, 3) for name, seconds in clocks.items()}

    def _checkpoint(self) -> Checkpoint:
        state = self._folder.checkpoints.journal.write(self._trainer.state())
        self._episodes.sync()
        step, config = self._trainer.step, self._config.plain()
        return Checkpoint(step, config, self.rows, self._clocks(), state, self._notes, self._episodes.count)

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
        last = self.rows[-1] if self.rows else {}
        return {
            "status": status,
            "steps": self._trainer.step,
            **({"unit": "episodes"} if self._config.episodes else {}),
            **self._clocks(),
            "metric": self.metric,
            "maximize": self._maximize,
            "limits": limits_of(self._config),
            "metrics": {name: value for name, value in last.items() if name not in self._clocks()},
            **({"notes": self._notes} if self._notes else {}),
            **self._provenance,
        }

    def scores(self) -> Metrics:
        """The curve's mean over training, by trapezoids, and its end.

        Evaluations share their seeds, so their errors do not cancel: the mean of the standard errors
        is an upper bound on that of `auc`.
        """
        scores, steps = {}, [row["step"] for row in self.rows]
        for suffix, column in (("", self._mean), ("_stderr", self._stderr)):
            values = [row.get(column, math.nan) for row in self.rows] or [math.nan]
            span = steps[-1] - steps[0] if steps else 0
            scores[f"auc{suffix}"] = float(np.trapezoid(values, steps) / span if span else np.mean(values))
            scores[f"final{suffix}"] = values[-1]
        return scores

    def close(self) -> None:
        """After a failure, the best so far may still be waiting."""
        with closing(self._board):
            self._best_checkpoint.write()
