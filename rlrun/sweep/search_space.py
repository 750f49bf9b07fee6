"""A search's axes, as Optuna's distributions. Each holds the values that it would in a grid."""

from dataclasses import replace
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, RangeSweep

from rlrun.compose.composer import Composer
from rlrun.compose.library import Library
from rlrun.compose.overrides import Assignment, read_assignment, value_text
from rlrun.core.errors import InputError
from rlrun.core.lossless import identity
from rlrun.sweep.axes import MAX_POINTS, axis_length, axis_values, refuse_above
from rlrun.sweep.plan import Plan, Trial
from rlrun.sweep.planning import draft_cases, listed_axes
from rlrun.sweep.studies import Study


def _listed(stored: dict[str, Any], sweep: Any) -> list[Any]:
    return list(sweep.range() if sweep else stored["tried"])


class Axis:
    def __init__(self, stored: dict[str, Any]) -> None:
        """`stored` is as `Plan.searched` has it."""
        self.key: str = stored["key"]
        sweep: Any = None if stored["choices"] else read_assignment(stored["line"]).parsed.value()
        self._sweep, self.values = sweep, None if isinstance(sweep, IntervalSweep) else _listed(stored, sweep)
        listed = [] if self._sweep else stored["tried"]
        # Optuna would take 0 and false, or 1 and 1.0, for one choice, and stores only plain values.
        is_plain = all(isinstance(value, int | float | str) for value in listed) and len(set(listed)) == len(listed)
        self._choices = listed if is_plain else list(map(repr, listed))

    @property
    def distribution(self) -> Any:
        from optuna import distributions

        sweep, values = self._sweep, self.values
        if sweep is None:
            return distributions.CategoricalDistribution(self._choices)
        low, high = (min(values), max(values)) if values else (sweep.start, sweep.end)
        kind = distributions.IntDistribution if isinstance(low + high, int) else distributions.FloatDistribution
        return kind(low, high, step=abs(sweep.step)) if values else kind(low, high, log="log" in sweep.tags)

    def from_optuna(self, param: Any) -> Any:
        if self.values is None:
            return param
        place = round((param - self.values[0]) / self._sweep.step) if self._sweep else self._choices.index(param)
        return self.values[place]

    def for_optuna(self, value: Any) -> Any:
        return value if self._sweep else self._choices[list(map(identity, self.values or [])).index(identity(value))]


def stored_axis(axis: Assignment, library: Library) -> dict[str, Any]:
    sweep: Any = None if axis.given else axis.parsed.value()
    if isinstance(sweep, IntervalSweep):
        low, high = sweep.start or 0, sweep.end or 0
        if low > high or ("log" in sweep.tags and low <= 0):
            raise InputError(f"{axis} should rise, and with tag(log,...) start above 0.")
        return {"key": axis.key, "line": str(axis), "choices": False, "tried": [sweep.start, sweep.end]}
    refuse_above(axis_length(axis, library), MAX_POINTS, "values on one axis")
    values = list({identity(value): value for value in axis_values(axis, library)}.values())
    is_range = isinstance(sweep, RangeSweep) and not sweep.shuffle
    tried = [values[0], values[-1]] if is_range else values
    return {"key": axis.key, "line": str(axis), "choices": not is_range, "tried": tried}


def trial_at(plan: Plan, values: dict[str, Any]) -> Trial:
    """Of the first case that has the trial's groups."""
    for number, case in enumerate(plan.cases):
        if all(values[key] == name for key, name in case.labels.items()):
            return Trial(number, values)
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
    distinct = {identity(point): point for point in points}
    return replace(plan, trials=[trial_at(plan, point) for point in distinct.values()], folders=[])


def plan_search(composer: Composer, studies: list[Study], plan: Plan) -> Plan:
    """Fills in the search space, and gives a plan of trials to check it with."""
    if len(studies) > 1 and any(study.option("params") for study in studies):
        raise InputError("A search has one set of axes, so it cannot take several experiments that have their own.")
    axes = [item for item in studies[0].assignments if item.is_sweep]
    for key in studies[0].labels:
        names = tuple(dict.fromkeys(study.labels[key] for study in studies))
        axes.insert(0, Assignment(key, ",".join(map(value_text, names)), is_group=True, given=names))
    if not (axes or studies[0].option("custom_search_space")):
        raise InputError("Optuna has nothing to search. Add an axis, such as 'alpha=interval(0.001,0.1)'.")
    # Searched, seeds would yield a lucky one. Only a search that began so in format 1 goes on so.
    seeds = [axis for axis in axes if axis.key == "seed" and len(axes) > 1 and "interval(" not in axis.text]
    seeds = [] if plan.is_search else seeds
    order = list(dict.fromkeys([*plan.keys, *(axis.key for axis in axes)]))
    searched = sorted((axis for axis in axes if axis not in seeds), key=lambda axis: order.index(axis.key))
    plan.searched = [stored_axis(axis, composer.library) for axis in searched]
    plan.keys, plan.trials = order, plan.trials or []
    for case, _ in draft_cases(composer, studies):
        plan.cases.append(replace(case, axes=listed_axes(composer, case, seeds)))
    return samples_of(plan)
