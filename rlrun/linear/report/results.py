"""Prediction results, setting by setting, whether they ran fused or alone."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rlrun.analysis.parts import ReportStyle
from rlrun.analysis.runs import Run, group_seeds
from rlrun.core import plotting
from rlrun.core.errors import InputError
from rlrun.core.results import read_curves, read_settings
from rlrun.core.stats import mean_and_stderr
from rlrun.core.types import Array
from rlrun.linear.config import UsersRule

SYMBOLS = {"alpha": "α", "lmbda": "λ", "zeta": "ζ", "eta": "η", "beta": "β"}
TRACES = ("lmbda", "zeta")
Source = tuple[dict[str, Array], int]
"""The arrays of a curves.npz, and a row in them."""


def _in_words(parameters: dict[str, float]) -> str:
    return ", ".join(f"{SYMBOLS.get(name, name)}={plotting.number(value)}" for name, value in parameters.items())


def _places(arrays: dict[str, Array]) -> Array:
    """Of a curve's points. A log's errors are taken at the ends of bins, and a task's all through them."""
    edges = arrays["edges"]
    return edges[1:] if "predictions" in arrays else (edges[:-1] + 1 + edges[1:]) / 2


@dataclass
class Setting:
    parameters: dict[str, float]
    by_seed: dict[int, Source] = field(default_factory=dict)
    unfinished: set[int] = field(default_factory=set)
    """Seeds that were begun, but failed or were stopped."""

    def in_words(self) -> str:
        return _in_words(self.parameters)

    @property
    def seeds(self) -> int:
        return len(self.unfinished | set(self.by_seed))

    @property
    def finished_seeds(self) -> int:
        return sum(not arrays["diverged"][row] for arrays, row in self.by_seed.values())

    @cached_property
    def rank(self) -> tuple[float, float]:
        """Lower is better. One that lost a seed comes after all that did not."""
        return -self.finished_seeds / self.seeds, self.auc

    @cached_property
    def diverged(self) -> bool:
        return any(arrays["diverged"][row] for arrays, row in self.by_seed.values())

    def _over_seeds(self, name: str, stderr: str) -> tuple[Array, Array]:
        """With one seed, the standard error is that over its runs."""
        sources = list(self.by_seed.values())
        if len(sources) > 1:
            return mean_and_stderr(np.stack([arrays[name][row] for arrays, row in sources], axis=-1))
        arrays, row = sources[0]
        return arrays[name][row], arrays[stderr][row]

    def score(self, name: str) -> tuple[float, float]:
        mean, stderr = self._over_seeds(name, f"{name}_stderr")
        return float(mean), float(stderr)

    @cached_property
    def auc(self) -> float:
        return math.inf if self.diverged else self.score("auc")[0]

    def curve(self) -> tuple[Array, Array, Array]:
        """Up to the end of the shortest seed: with `stop.*` they differ."""
        sources = list(self.by_seed.values())
        middles = [_places(arrays) for arrays, _ in sources]
        steps = min(middles, key=lambda middle: middle[-1])
        if len(sources) == 1:
            return steps, *self._over_seeds("mean", "stderr")
        means = [np.interp(steps, at, arrays["mean"][row]) for at, (arrays, row) in zip(middles, sources, strict=True)]
        return steps, *mean_and_stderr(np.stack(means, axis=-1))

    @property
    def trace(self) -> float:
        """λ, or ζ, which plays its part; 0 for a rule with neither."""
        return self.parameters.get("lmbda", self.parameters.get("zeta", 0.0))


@dataclass
class LearnerResults:
    label: str
    settings: list[Setting]
    reruns: dict[tuple[Any, ...], Setting]
    files: list[dict[str, Array]]
    metric: str = "RMSVE"
    unit: str = "steps"
    place: int = 0
    """Which colour it has."""
    config: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def first_error(self) -> float:
        return max(float(arrays["first_error"]) for arrays in self.files)

    @property
    def budget(self) -> str:
        ends = {int(arrays["edges"][-1]) for arrays in self.files}
        return f"{ends.pop():,} {self.unit}" if len(ends) == 1 else "training"

    @cached_property
    def values(self) -> dict[str, set[float]]:
        """Those that each parameter took."""
        return {name: {setting.parameters[name] for setting in self.settings} for name in self.best.parameters}

    def others_in_words(self, shown: set[str]) -> str:
        """What was held fixed, and what is optimised away, beside the parameters that a figure shows."""
        others = {name: values for name, values in self.values.items() if name not in shown}
        fixed = _in_words({name: min(values) for name, values in others.items() if len(values) == 1})
        best = [
            f"best of {len(values)} {SYMBOLS.get(name, name)}" for name, values in others.items() if len(values) > 1
        ]
        return ", ".join(([fixed] if fixed else []) + best)

    @cached_property
    def kept(self) -> tuple[str, dict[str, Array]]:
        """A file keeps values for its own best setting alone. The best of those, and its label."""
        arrays = min(self.files, key=lambda one: (one["diverged"][one["best"]], one["auc"][one["best"]]))
        parameters = {name: float(arrays[name][int(arrays["best"])]) for name in self.values}
        return f"{self.label}: {_in_words(parameters)}", arrays

    @cached_property
    def best(self) -> Setting:
        return min(self.settings, key=lambda setting: setting.rank)

    def rerun_of(self, setting: Setting) -> Setting | None:
        return self.reruns.get(tuple(setting.parameters.values()))

    def surface(self, parameter: str) -> tuple[list[float], list[float], Array]:
        """The traces, the parameter's values, and the best auc for each pair: ∞ if all diverged, NaN if none ran."""
        best: dict[tuple[float, float], float] = {}
        for setting in sorted(self.settings, key=lambda setting: setting.rank):
            best.setdefault((setting.trace * (parameter not in TRACES), setting.parameters[parameter]), setting.auc)
        traces, values = (sorted(set(column)) for column in zip(*best, strict=True))
        return traces, values, np.array([[best.get((trace, value), math.nan) for value in values] for trace in traces])


def _curves_of(run: Run) -> dict[str, Array]:
    try:
        return read_curves(run.path) if run.complete else {}
    except InputError as error:
        run.status, run.note = "unreadable", str(error)
        return {}


def _names_of(run: Run) -> list[str]:
    """Of its rule's parameters."""
    keys = [key.removeprefix("agent.") for key in run.config if key.startswith("agent.")]
    return [
        name for name in SYMBOLS | dict.fromkeys(sorted(keys)) if name in keys and name not in UsersRule.model_fields
    ]


def _parameters_of(run: Run) -> list[tuple[float, ...]]:
    """Each of its settings, from its config, for a run that has no curves to read them from."""
    fused = read_settings(run.path)
    size = max(map(len, fused.values()), default=1)
    keys = [f"agent.{name}" for name in _names_of(run)]
    return list(zip(*(fused.get(key, [run.config[key]] * size) for key in keys), strict=True))


def _learner(label: str, runs: list[Run]) -> LearnerResults:
    tables: dict[bool, dict[tuple[Any, ...], Setting]] = {False: {}, True: {}}
    files = []
    for run in runs:
        if not (arrays := _curves_of(run)):
            continue
        files += [] if run.is_rerun else [arrays]
        names = _names_of(run)
        for row, values in enumerate(zip(*(arrays[name].tolist() for name in names), strict=True) if names else [()]):
            setting = tables[run.is_rerun].setdefault(values, Setting(dict(zip(names, values, strict=True))))
            setting.by_seed[run.config["seed"]] = arrays, row
        if diverged := int(arrays["diverged"].sum()):
            run.note = f"{diverged:,} of {len(arrays['diverged']):,} settings diverged."
    for run in runs:
        if not (run.complete or run.is_rerun):
            for values in _parameters_of(run):
                if values in tables[False]:
                    tables[False][values].unfinished.add(run.config["seed"])
    metric = next((run.summary["metric"].upper() for run in runs if "metric" in run.summary), "")
    unit = "episodes" if runs[0].config.get("episodes") else "steps"
    return LearnerResults(label, list(tables[False].values()), tables[True], files, metric, unit, config=runs[0].config)


def gather_learners(runs: list[Run], look: ReportStyle) -> list[LearnerResults]:
    ignored = [
        *(["steps"] if any(run.config.get("episodes") for run in runs) else []),
        *{f"agent.{name}" for run in runs for name in _names_of(run)},
        *("agent.rmspbe", "agent.keep_*", "env.decimal"),
        "eval.*",
    ]
    learners = [_learner(label, group) for label, group in group_seeds(runs, ignored).items()]
    learners = sorted((learner for learner in learners if learner.settings), key=lambda learner: learner.label)
    return [replace(learner, place=look.place(learner.label)) for learner in learners]
