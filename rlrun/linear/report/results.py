"""Linear learners' results, setting by setting, whether they ran fused or alone."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlrun.analysis.parts import ReportStyle
from rlrun.analysis.runs import Run, group_seeds
from rlrun.analysis.statistics import smoothed
from rlrun.core import plotting
from rlrun.core.errors import InputError
from rlrun.core.results import read_curves, read_pruned, read_settings, statuses
from rlrun.core.stats import mean_and_stderr
from rlrun.core.types import Array
from rlrun.linear.config import UsersRule
from rlrun.linear.control.config import AGENTS, settings_of

SYMBOLS = {"alpha": "α", "lmbda": "λ", "zeta": "ζ", "eta": "η", "beta": "β", "epsilon": "ε", "gamma": "γ"}
TRACES = ("lmbda", "zeta")
Source = tuple[dict[str, Array], int]
"""The arrays of a curves.npz, and a row in them."""


def _in_words(parameters: dict[str, float]) -> str:
    shown = {name: value for name, value in parameters.items() if value or name != "initial_value"}
    return ", ".join(f"{SYMBOLS.get(name, name)}={plotting.number(value)}" for name, value in shown.items())


def metric_in_words(metric: str) -> str:
    return re.sub(r"rms\w+", lambda found: found[0].upper(), metric.replace("_", " "))


def _places(arrays: dict[str, Array]) -> Array:
    """Of a curve's points. A log's errors are taken at the ends of bins, and a task's all through them."""
    edges = arrays["edges"]
    return edges[1:] if "predictions" in arrays else (edges[:-1] + 1 + edges[1:]) / 2


def sign_of(arrays: dict[str, Array]) -> int:
    return -1 if "endless" in arrays else 1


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

    @property
    def sign(self) -> int:
        """1 for an error, and −1 for a return: a score times this is a cost."""
        return sign_of(next(iter(self.by_seed.values()))[0])

    @cached_property
    def status(self) -> str:
        each = (str(statuses(arrays)[row]) for arrays, row in self.by_seed.values())
        return next((status for status in each if status != "finished"), "finished")

    @cached_property
    def rank(self) -> tuple[float, float]:
        """Lower is better. One that lost a seed comes after all that did not."""
        return -self.finished_seeds / self.seeds, self.sign * self.auc

    @cached_property
    def diverged(self) -> bool:
        return any(arrays["diverged"][row] for arrays, row in self.by_seed.values())

    def score(self, name: str) -> tuple[float, float]:
        """The mean over seeds, and its standard error: with one seed, that over its repetitions."""
        sources = list(self.by_seed.values())
        if len(sources) > 1:
            mean, stderr = mean_and_stderr(np.array([arrays[name][row] for arrays, row in sources]))
            return float(mean), float(stderr)
        arrays, row = sources[0]
        return float(arrays[name][row]), float(arrays[f"{name}_stderr"][row])

    @cached_property
    def auc(self) -> float:
        return self.sign * math.inf if self.diverged else self.score("auc")[0]

    @property
    def auc_stderr(self) -> float:
        return math.nan if self.diverged else self.score("auc")[1]

    def curve(self, smooth: int) -> dict[str, Array]:
        """Its steps, mean, standard error and seeds, up to the end of the shortest seed: with `stop.*` they differ."""
        steps = min((_places(arrays) for arrays, _ in self.by_seed.values()), key=lambda places: places[-1])
        seeds = {}
        for seed, (arrays, row) in sorted(self.by_seed.items()):
            seeds[f"seed {seed}"] = np.interp(steps, _places(arrays), arrays["mean"][row])
        curves = {"mean": arrays["mean"][row], "stderr": arrays["stderr"][row]}
        if len(seeds) > 1:
            mean, stderr = mean_and_stderr(np.column_stack(list(seeds.values())))
            curves = {"mean": mean, "stderr": stderr} | seeds
        return {"steps": steps} | {name: smoothed(values, smooth) for name, values in curves.items()}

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

    @cached_property
    def values(self) -> dict[str, set[float]]:
        """Those that each parameter took."""
        return {name: {setting.parameters[name] for setting in self.settings} for name in self.best.parameters}

    def others_in_words(self, shown: set[str]) -> str:
        """What was held fixed, and what is optimised away, beside the parameters that a figure shows."""
        others = {name: values for name, values in self.values.items() if name not in shown}
        fixed = _in_words({name: min(values) for name, values in others.items() if len(values) == 1})
        best = [f"best of {len(own)} {SYMBOLS.get(name, name)}" for name, own in others.items() if len(own) > 1]
        return ", ".join(filter(None, [fixed, *best]))

    @cached_property
    def kept(self) -> dict[str, Array]:
        """A file keeps learned values for its own best setting alone. This is the best of those files."""
        return min(self.files, key=lambda one: (one["diverged"][one["best"]], sign_of(one) * one["auc"][one["best"]]))

    @property
    def kept_label(self) -> str:
        parameters = {name: float(self.kept[name][self.kept["best"]]) for name in self.values}
        return f"{self.label}: {_in_words(parameters)}"

    @cached_property
    def best(self) -> Setting:
        return min(self.settings, key=lambda setting: setting.rank)

    def rerun_of(self, setting: Setting) -> Setting | None:
        return self.reruns.get(tuple(setting.parameters.values()))

    @property
    def rerun_or_best(self) -> Setting:
        return self.rerun_of(self.best) or self.best

    def surface(self, parameter: str) -> "Surface":
        best: dict[tuple[float, float], tuple[float, float]] = {}
        for setting in sorted(self.settings, key=lambda setting: setting.rank):
            place = setting.trace * (parameter not in TRACES), setting.parameters[parameter]
            if place not in best:
                best[place] = setting.auc, setting.auc_stderr
        traces, values = (sorted(set(column)) for column in zip(*best, strict=True))
        scores = np.array([[best.get((trace, value), (math.nan, math.nan)) for value in values] for trace in traces])
        return Surface(traces, values, scores[..., 0], scores[..., 1])


class Surface(NamedTuple):
    traces: list[float]
    values: list[float]
    """Of one parameter."""
    aucs: Array
    """The best for each pair: ±∞ if all diverged, NaN if none ran to its end."""
    stderrs: Array


def _names_of(run: Run) -> list[str]:
    """Of its rule's parameters."""
    agent = {key.removeprefix("agent."): value for key, value in run.config.items() if key.startswith("agent.")}
    keys = agent.keys() - set(UsersRule.model_fields)
    if agent["kind"] in AGENTS:
        fused = read_settings(run.path)
        plain = {key: value for key, value in agent.items() if "." not in key}
        keys = {key for key in settings_of(plain) if agent[key] is not None or f"agent.{key}" in fused}
    return [name for name in SYMBOLS if name in keys] + sorted(keys - SYMBOLS.keys())


def _settings_of(run: Run) -> list[tuple[float, ...]]:
    fused = read_settings(run.path)
    size = max(map(len, fused.values()), default=1)
    columns = [fused.get(f"agent.{name}") or [float(run.config[f"agent.{name}"])] * size for name in _names_of(run)]
    return list(zip(*columns, strict=True)) or [()]


def _learner(label: str, runs: list[Run], look: ReportStyle) -> LearnerResults | None:
    settings: dict[tuple[float, ...], Setting] = {}
    reruns: dict[tuple[float, ...], Setting] = {}
    files = []
    for run in runs:
        try:
            arrays = read_curves(run.path) if run.complete else {}
        except InputError as error:
            run.status = "unreadable"
            run.note = str(error)
            continue
        if not arrays:
            continue
        names = _names_of(run)
        table = reruns if run.is_rerun else settings
        pruned = set(read_pruned(run.path))
        for row, values in enumerate(_settings_of(run)):
            if row in pruned:
                continue
            setting = table.setdefault(values, Setting(dict(zip(names, values, strict=True))))
            setting.by_seed[run.config["seed"]] = arrays, row
        if not run.is_rerun:
            files.append(arrays)
        fates = statuses(arrays).tolist()
        counts = {
            "diverged": fates.count("diverged"),
            "were endless": fates.count("endless"),
            "were pruned": len(pruned),
        }
        size = len(arrays["diverged"])
        run.note = " ".join(f"{n:,} of {size:,} settings {fate}." for fate, n in counts.items() if n) or run.note
    if not settings:
        return None
    for run in runs:
        if not (run.complete or run.is_rerun):
            for values in settings.keys() & _settings_of(run):
                settings[values].unfinished.add(run.config["seed"])
    metric = metric_in_words(next(run.summary["metric"] for run in runs if "metric" in run.summary))
    config = runs[0].config
    unit = "episodes" if config.get("episodes") else "steps"
    return LearnerResults(label, list(settings.values()), reruns, files, metric, unit, look.place(label), config)


def gather_learners(runs: list[Run], look: ReportStyle) -> list[LearnerResults]:
    ignored = ["agent.rmspbe", "agent.keep_*", "env.decimal", "env.uneven_rows", "eval.*"]
    ignored += {f"agent.{name}" for run in runs for name in _names_of(run)}
    if any(run.config.get("episodes") for run in runs):
        ignored.append("steps")
    groups = group_seeds(runs, ignored)
    return list(filter(None, (_learner(label, groups[label], look) for label in sorted(groups))))
