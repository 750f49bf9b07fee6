"""A search's axes, as Optuna's distributions. Each holds the values that it would in a grid."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

from hydra.core.override_parser.types import IntervalSweep

from rlrun.compose.composer import Composer
from rlrun.compose.library import Library
from rlrun.compose.overrides import Assignment, read_assignment, value_text
from rlrun.core.errors import InputError
from rlrun.core.lossless import identity
from rlrun.sweep.axes import Steps, axis_values, steps_of
from rlrun.sweep.experiments import Experiment
from rlrun.sweep.plan import Plan, Trial
from rlrun.sweep.planning import draft_cases, listed_axes

_MOST_STEPS_FROM_ZERO = 10**6
"""Beyond this, rounding makes Optuna find a range's own values off its steps."""


def _suits_optuna(steps: Steps, values: list[Any]) -> bool:
    """Whether its stepped distributions hold every value. They drop an end that is not exactly on a step."""
    if steps.kind is int:
        return True
    span = Fraction(str(values[-1])) - Fraction(str(values[0]))
    is_exact = span == (steps.length - 1) * steps.step
    return is_exact and max(map(abs, values)) < _MOST_STEPS_FROM_ZERO * abs(steps.step)


class Axis:
    """An interval, a range or a list of choices."""

    def __init__(self, stored: dict[str, Any]) -> None:
        """`stored` is as `Plan.searched` has it."""
        self.key: str = stored["key"]
        self.values: list[Any] | None = None
        self._interval: Any = None
        self._step: Any = None
        self._choices: list[Any] = []
        if stored["choices"]:
            self._choose_among(stored["tried"])
        elif steps := steps_of(read_assignment(stored["line"])):
            self.values = steps.values()
            if _suits_optuna(steps, self.values):
                self._step = steps.kind(steps.step)
            else:
                self._choose_among(list(dict.fromkeys(self.values)))
        else:
            self._interval = read_assignment(stored["line"]).parsed.value()

    def _choose_among(self, values: list[Any]) -> None:
        self.values = values
        # Optuna would take 0 and false, or 1 and 1.0, for one choice, and stores only plain values.
        is_plain = all(isinstance(value, int | float | str) for value in values) and len(set(values)) == len(values)
        self._choices = values if is_plain else list(map(repr, values))

    @property
    def distribution(self) -> Any:
        from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

        if self._choices:
            return CategoricalDistribution(self._choices)
        if self.values:
            kind = IntDistribution if isinstance(self._step, int) else FloatDistribution
            return kind(min(self.values), max(self.values), step=abs(self._step))
        low, high = self._interval.start, self._interval.end
        kind = IntDistribution if isinstance(low + high, int) else FloatDistribution
        return kind(low, high, log="log" in self._interval.tags)

    def from_optuna(self, param: Any) -> Any:
        if self.values is None:
            return param
        if self._choices:
            return self.values[self._choices.index(param)]
        return self.values[round((param - self.values[0]) / self._step)]

    def for_optuna(self, value: Any) -> Any:
        if not self._choices:
            return value
        return self._choices[list(map(identity, self.values or [])).index(identity(value))]


def stored_axis(axis: Assignment, library: Library) -> dict[str, Any]:
    sweep: Any = None if axis.given else axis.parsed.value()
    if isinstance(sweep, IntervalSweep):
        low, high = sweep.start or 0, sweep.end or 0
        if low > high or ("log" in sweep.tags and low <= 0):
            raise InputError(f"{axis} should rise, and with tag(log,...) start above 0.")
        return {"key": axis.key, "line": str(axis), "choices": False, "tried": [sweep.start, sweep.end]}
    values = list({identity(value): value for value in axis_values(axis, library)}.values())
    is_range = steps_of(axis) is not None and not sweep.shuffle
    tried = [values[0], values[-1]] if is_range else values
    return {"key": axis.key, "line": str(axis), "choices": not is_range, "tried": tried}


def trial_at(plan: Plan, values: dict[str, Any]) -> Trial:
    """Of the first case that has the trial's groups, and without the axes that do not apply to that case."""
    for number, case in enumerate(plan.cases):
        if all(values.get(key) == name for key, name in case.labels.items()):
            applying = {*case.labels, *(edit.lstrip("+") for edit in case.edits if isinstance(edit, str))}
            idle = {axis["key"] for axis in plan.searched} - applying
            return Trial(number, {key: value for key, value in values.items() if key not in idle})
    raise InputError(f"The search asks for {values}, which is not among the choices that it began with.")


def samples_of(plan: Plan) -> Plan:
    """Trials at each choice, and at the ends of each interval."""
    corner = {axis["key"]: axis["tried"][0] for axis in plan.searched}
    points = [corner | case.labels for case in plan.cases]
    points += [
        point | {axis["key"]: value}
        for point, case in zip(points, plan.cases, strict=True)
        for axis in plan.searched
        for value in ([] if axis["key"] in case.labels else axis["tried"])
    ]
    trials = [trial_at(plan, point) for point in points]
    distinct = {identity(trial.values): trial for trial in trials}
    return replace(plan, trials=list(distinct.values()), folders=[])


def plan_search(composer: Composer, experiments: list[Experiment], plan: Plan) -> Plan:
    """Fills in the search space, and gives a plan of trials to check it with."""
    if len(experiments) > 1 and any(experiment.master.hydra.sweeper.params for experiment in experiments):
        raise InputError("A search has one set of axes, so it cannot take several experiments that have their own.")
    axes = [item for item in experiments[0].assignments if item.is_sweep]
    for key in experiments[0].labels:
        names = tuple(dict.fromkeys(experiment.labels[key] for experiment in experiments))
        axes.insert(0, Assignment(key, ",".join(map(value_text, names)), is_group=True, given=names))
    if not (axes or experiments[0].master.hydra.sweeper.custom_search_space):
        raise InputError("Optuna has nothing to search. Add an axis, such as 'alpha=interval(0.001,0.1)'.")
    # Searched, seeds would yield a lucky one. But a search that has chosen seeds so far goes on so.
    seeds = [axis for axis in axes if axis.key == "seed" and len(axes) > 1 and "interval(" not in axis.text]
    seeds = [axis for axis in seeds if axis.key not in plan.keys]
    order = list(dict.fromkeys([*plan.keys, *(axis.key for axis in axes)]))
    searched = sorted((axis for axis in axes if axis not in seeds), key=lambda axis: order.index(axis.key))
    plan.searched = [stored_axis(axis, composer.library) for axis in searched]
    plan.keys = order
    plan.trials = plan.trials or []
    for case, _ in draft_cases(composer, experiments):
        plan.cases.append(replace(case, axes=listed_axes(composer, case, seeds)))
    return samples_of(plan)
