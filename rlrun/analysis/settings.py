"""Runs that play episodes, as settings with a run for each seed."""

import math
from dataclasses import dataclass

import numpy as np

from rlrun.analysis.runs import Run
from rlrun.core.results import PRUNED
from rlrun.core.types import Array


@dataclass
class Setting:
    label: str
    metric: str
    counted: list[Run]
    """Finished, evaluated, and each with a seed of its own."""
    others: list[Run]

    @property
    def seeds(self) -> int:
        """Those that were begun, whether or not they finished."""
        return len({run.config["seed"] for run in self.counted + self.others})

    @property
    def lost(self) -> int:
        return self.seeds - len(self.counted)

    @property
    def pruned_at(self) -> int | None:
        """The step at which a sweep stopped it, if one did."""
        return max((run.summary["steps"] for run in self.others if run.status == PRUNED), default=None)

    @property
    def stops_itself(self) -> bool:
        return any(run.summary.get("stopped_by", "steps") != "steps" for run in self.counted)

    @property
    def scores(self) -> Array:
        """At the last step that every seed reached, so that a longer seed has no advantage."""
        curves = [evaluations(run, self.metric) for run in self.counted]
        if self.stops_itself:
            return np.array([values[-1] for _, values in curves])
        return np.array([np.interp(min(steps[-1] for steps, _ in curves), *curve) for curve in curves])


def count_in_words(counted: int, lost: int) -> str:
    return f"{counted} of {counted + lost}" if lost else str(counted)


def evaluations(run: Run, metric: str, axis: str = "step") -> tuple[Array, Array]:
    rows = [row for row in run.rows if math.isfinite(row.get(f"{metric}_mean", math.nan))]
    return np.array([row[axis] for row in rows]), np.array([row[f"{metric}_mean"] for row in rows])


def setting_of(label: str, runs: list[Run], metric: str) -> Setting:
    by_seed: dict[int, Run] = {}
    for run in sorted(runs, key=lambda run: -run.summary.get("steps", 0)):
        if run.status != "finished":
            continue
        if not run.rows:
            run.note = "Never evaluated, so it has no score."
        elif not math.isfinite(run.rows[-1].get(f"{metric}_mean", math.nan)):
            run.note = f"Its last evaluation has no finite {metric}, so it has no score."
        elif (first := by_seed.setdefault(run.config["seed"], run)) is not run:
            run.note = f"Has the seed of {first.name}, so it is not counted again."
    # Those of a pruned setting's seeds that had finished by then are no fair sample.
    seeds_pruned = {run.config["seed"] for run in runs if run.status == PRUNED}
    counted = [] if seeds_pruned - by_seed.keys() else list(by_seed.values())
    return Setting(label, metric, counted, [run for run in runs if all(run is not other for other in counted)])
