"""A run's evaluations so far, and the scores that follow from them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.core.types import Metrics

CLOCKS = ("seconds", "train_seconds", "eval_seconds", "save_seconds")


@dataclass
class Evaluations:
    rows: list[Metrics]
    metric: str
    maximize: bool
    comparable_from: int = 0
    """Rows before this one measured something else, since a resume has changed the evaluation."""

    @property
    def comparable(self) -> list[Metrics]:
        return self.rows[self.comparable_from :]

    def merit(self, row: Metrics) -> float:
        score = row[f"{self.metric}_mean"]
        if math.isnan(score):
            return -math.inf
        return score if self.maximize else -score

    def best_row(self) -> Metrics | None:
        """The first of equals. So there is one even if the metric has had no value yet."""
        return max(self.comparable, key=self.merit, default=None)

    def latest_clocks(self) -> Metrics:
        last = self.rows[-1] if self.rows else {}
        return {name: value for name, value in last.items() if name in CLOCKS}

    def summary(self) -> dict[str, Any]:
        last = self.rows[-1] if self.rows else {}
        metrics = {name: value for name, value in last.items() if name not in CLOCKS}
        return {"metric": self.metric, "maximize": self.maximize, "metrics": metrics}

    def scores(self) -> Metrics:
        """The curve's mean over training, by trapezoids, and its end.

        Evaluations share their seeds, so their errors do not cancel: the mean of the standard errors
        is an upper bound on that of `auc`.
        """
        scores = {}
        steps = [row["step"] for row in self.rows]
        span = steps[-1] - steps[0] if steps else 0
        for suffix, column in (("", f"{self.metric}_mean"), ("_stderr", f"{self.metric}_stderr")):
            values = [row.get(column, math.nan) for row in self.rows] or [math.nan]
            scores[f"auc{suffix}"] = float(np.trapezoid(values, steps) / span if span else np.mean(values))
            scores[f"final{suffix}"] = values[-1]
        return scores
