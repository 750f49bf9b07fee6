"""Prediction results, setting by setting, whether they ran fused or alone."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rlrun.analysis.runs import Run, group_seeds
from rlrun.core.errors import InputError
from rlrun.core.stats import mean_and_stderr
from rlrun.core.types import Array
from rlrun.families.prediction.config import UsersRule

SYMBOLS = {"alpha": "α", "lmbda": "λ", "zeta": "ζ", "eta": "η", "beta": "β"}
Source = tuple[dict[str, Array], int]
"""The arrays of a curves.npz, and a row in them."""


@dataclass
class Setting:
    parameters: dict[str, float]
    by_seed: dict[int, Source] = field(default_factory=dict)
    unfinished: set[int] = field(default_factory=set)
    """Seeds that were begun, but failed or were stopped."""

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
        middles = [(arrays["edges"][:-1] + arrays["edges"][1:]) / 2 for arrays, _ in sources]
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

    @cached_property
    def best(self) -> Setting:
        return min(self.settings, key=lambda setting: setting.rank)

    def rerun_of(self, setting: Setting) -> Setting | None:
        return self.reruns.get(tuple(setting.parameters.values()))

    @cached_property
    def surface(self) -> tuple[list[float], list[float], Array]:
        """The traces, the step sizes, and the best auc for each pair: infinite if all diverged, NaN if none ran."""
        best: dict[tuple[float, float], float] = {}
        for setting in sorted(self.settings, key=lambda setting: setting.rank):
            best.setdefault((setting.trace, setting.parameters["alpha"]), setting.auc)
        traces, alphas = (sorted(set(values)) for values in zip(*best, strict=True))
        return (
            traces,
            alphas,
            np.array([[best.get((trace, alpha), math.nan) for alpha in alphas] for trace in traces]),
        )


def _curves_of(run: Run) -> dict[str, Array]:
    try:
        return run.folder.curves() if run.complete else {}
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
    fused = run.folder.settings() or {}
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
    return LearnerResults(label, list(tables[False].values()), tables[True], files)


def gather_learners(runs: list[Run]) -> list[LearnerResults]:
    ignored = [
        *{f"agent.{name}" for run in runs for name in _names_of(run)},
        "agent.rmspbe",
        "eval.*",
        "env.strict_files",
    ]
    learners = [_learner(label, group) for label, group in group_seeds(runs, ignored).items()]
    return sorted((learner for learner in learners if learner.settings), key=lambda learner: learner.label)
