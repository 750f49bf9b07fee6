"""`experiment=compare`: a case for each agent on each task, with as many settings and the same budget for all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from rlrun.compose.composer import Composer
from rlrun.compose.interpolation import ResolverCache
from rlrun.compose.overrides import Assignment, Edit, in_words, with_params
from rlrun.compose.template import Point
from rlrun.config.groups import CONTROL
from rlrun.config.run import RunConfig
from rlrun.config.schema import Count, Schema, parse
from rlrun.config.tree import flatten, overlap, select
from rlrun.core.errors import InputError, MisfitError, first_of
from rlrun.core.secrets import public_values
from rlrun.registry import FAMILIES, family_of, running
from rlrun.sweep.axes import MAX_JOBS, axis_values, refuse_above, without_repeats
from rlrun.sweep.design import settings_for
from rlrun.sweep.experiments import Experiment
from rlrun.sweep.halving import planned_share
from rlrun.sweep.plan import Case, Plan, combinations
from rlrun.sweep.planning import draft_case, fused_where_possible, has_key, listed_axes

_USERS_OWN = ("agent.algorithm", "agent.rule")
_EVALUATIONS = 20
_ENDLESS = 10**9


class ComparisonOptions(Schema):
    n_trials: Annotated[Count, Field(le=10_000)]


@dataclass
class Entrant:
    """An agent on a task."""

    case: Case
    items: list[Assignment]
    """The overrides of values that apply to it."""
    config: RunConfig
    """With its defaults, and the first value of each other axis."""

    @property
    def name(self) -> str:
        return str(next(filter(None, map(self.case.labels.get, _USERS_OWN)), self.case.labels["agent"]))

    def has_chosen(self, key: str) -> bool:
        """Whether the user set it, on the command line or in a file."""
        return any(overlap(key, other) for other in (*(i.key for i in self.items), *self.case.template.chosen_keys))


def _is_tuned(item: Assignment) -> bool:
    return item.is_sweep and item.key.startswith(("agent.", "buffer.")) and item.key not in _USERS_OWN


def _values(composer: Composer, item: Assignment | None) -> list[Any]:
    if item is None:
        return []
    return axis_values(item, composer.library) if item.is_sweep else [item.value]


def _tasks(composer: Composer, experiment: Experiment) -> Iterator[dict[str, Any]]:
    axes = {}
    for item in experiment.assignments:
        if item.is_sweep and (overlap(item.key, "env") or item.key.startswith("eval.env.")):
            axes[item.key] = axis_values(item, composer.library)
        elif item.is_sweep and not (_is_tuned(item) or item.key in ("agent", "seed", *_USERS_OWN)):
            raise InputError(
                f"A comparison cannot sweep {item.key}. Its axes are agents, tasks, seeds, "
                "and the agent's and the buffer's keys to tune."
            )
    return combinations(without_repeats(axes, []), [])


def _contenders(composer: Composer, typed: dict[str, Assignment], task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The agents that are named, or else the family's baselines; and beside those, the user's own."""
    named = _values(composer, typed.get("agent"))
    envs = [item.choosing(task[key]) if key in task else item for key, item in typed.items() if key == "env"]
    template = composer.compose([*envs, *(typed["agent"].choosing(name) for name in named[:1] if not envs)])
    family = FAMILIES[composer.schema("env", template.choices["env"]).offers]
    if named and composer.schema("agent", named[0]).needs == CONTROL:
        family = FAMILIES[CONTROL]
    yield from ({"agent": name} for name in named or family.baselines if name != "rule")
    for rule in filter(None, _values(composer, typed.get("agent.rule"))):
        yield {"agent": family.rule_agent, "agent.rule": rule}
    for algorithm in filter(None, _values(composer, typed.get("agent.algorithm"))):
        yield {"agent": named[0] if len(named) == 1 else family.baselines[-1], "agent.algorithm": algorithm}


def _entrant(composer: Composer, experiment: Experiment, labels: dict[str, Any], outside: ResolverCache) -> Entrant:
    chosen = [Assignment("agent", "", is_group=True).choosing(labels["agent"])]
    chosen += [Assignment(key, "").choosing(labels[key]) for key in _USERS_OWN if key in labels]
    chosen += [item for item in experiment.assignments if item.key not in ("agent", *_USERS_OWN)]
    case, items = draft_case(composer, replace(experiment, assignments=chosen), labels)
    items = [item for item in items if has_key(case.template, item)]
    case.edits = [f"{item.prefix}{item.key}" if item.is_sweep else item.edit for item in items]
    case.axes = listed_axes(composer, case, [item for item in items if item.key == "seed" and item.is_sweep])
    point = Point(case.template, case.edits_at({key: values[0] for key, values in case.axes.items()}), outside)
    config = point.config()
    with running(config) as family:
        family.check(config)
    if "seed" in case.axes and not family.depends_on_seed(config):
        case.axes["seed"] = case.axes["seed"][:1]
    return Entrant(case, items, config)


def _share_budget(entrants: list[Entrant]) -> None:
    """Unless the user gave one, the least of the agents' usual budgets. All are evaluated at the same steps."""
    family = family_of(entrants[0].config)
    if not family.plays_episodes:
        return
    steps = min(entrant.config.steps for entrant in entrants)
    if not entrants[0].has_chosen("steps"):
        steps = min(steps, family.compared_steps or steps)
    shared = {"steps": steps, "eval.every": max(1, steps // _EVALUATIONS)}
    if entrants[0].config.stop.seconds and not entrants[0].has_chosen("steps"):
        shared = {"steps": _ENDLESS}
    for entrant in entrants:
        # An agent's own file does not get to give it more.
        typed = {item.key for item in entrant.items}
        own = {key: value for key, value in shared.items() if key not in typed}
        entrant.case.edits += [Edit(key, value, f"{key}={value}") for key, value in own.items()]
        entrant.config = entrant.config.model_copy(update={"steps": shared["steps"]})


def _space(entrant: Entrant) -> list[Assignment]:
    """The agent's own axes, but for keys that the user fixed or gave other axes."""
    with running(entrant.config) as family:
        declared = family.search_space(entrant.config)
    if not (isinstance(declared, dict) and all(isinstance(key, str) for key in declared)):
        raise InputError(f"The search_space of {entrant.name} should be a dict from keys to axes or lists.")
    whole = {key if key.startswith(("agent.", "buffer.")) else f"agent.{key}": axis for key, axis in declared.items()}
    own = with_params({key: list(axis) if isinstance(axis, tuple) else axis for key, axis in whole.items()}, [])
    typed = [item.key for item in entrant.items]
    return [
        *(axis for axis in own if not any(overlap(axis.key, key) for key in typed)),
        *filter(_is_tuned, entrant.items),
    ]


def _tuned_case(composer: Composer, entrant: Entrant, count: int, outside: ResolverCache) -> Case:
    axes = _space(entrant)
    values = entrant.config.plain()
    for axis in axes:
        if not any(overlap(axis.key, key) for key in flatten(values)):
            raise InputError(f"{axis.key} is to be tuned, but {entrant.name} has no such key.")
    defaults = {axis.key: select(values, axis.key) for axis in axes}
    settings = settings_for(axes, defaults, count, composer.library)
    columns = {key: [setting[key] for setting in settings] for key in defaults}
    case = entrant.case
    case.edits += [key for key in columns if key not in (item.key for item in entrant.items)]
    case.axes = columns | case.axes
    case.zipped = [list(columns)] if len(columns) > 1 else []
    listed = [Assignment(key, "", given=tuple(column)) for key, column in case.axes.items()]
    return fused_where_possible(case, listed, outside)


def _budget(config: RunConfig) -> str:
    if config.steps == _ENDLESS:
        return f"with {config.stop.seconds:g} seconds a run"
    return f"with {config.steps:,} {config.unit} a run"


def _forecast(plan: Plan, entrants: list[Entrant]) -> str:
    runs = 0
    budgets = 0.0
    timed = all(entrant.config.steps == _ENDLESS for entrant in entrants)
    for case, entrant in zip(plan.cases, entrants, strict=True):
        seeds = len(case.axes.get("seed", [0]))
        settings = sum(1 for _ in case.seed_groups()) * case.setting_count
        runs += settings * seeds + plan.confirm
        budget = entrant.config.stop.seconds if timed else entrant.config.steps
        budgets += (budget or 0) * (seeds * planned_share(settings, plan.halving) + plan.confirm)
    unit = "seconds of training" if timed else entrants[0].config.unit
    ties = ", and more only if settings tie" if plan.halving else ""
    return (
        f"That is {runs:,} runs, {plan.confirm * len(entrants):,} of them to confirm, and {budgets:,.0f} {unit}{ties}."
    )


def plan_comparison(composer: Composer, experiments: list[Experiment], plan: Plan) -> list[str]:
    """Fills in the cases, and gives what to tell the user before they start."""
    experiment, *others = experiments
    if others or experiment.zipped or experiment.only or experiment.rerun_best:
        raise InputError("A comparison is one experiment, and takes none of hydra.sweeper.zip, only and rerun_best.")
    given = {"n_trials": experiment.master.hydra.sweeper.n_trials}
    count = parse(ComparisonOptions, given, "hydra.sweeper.").n_trials
    typed = {item.key: item for item in experiment.assignments}
    everyone: list[Entrant] = []
    misfits: dict[str, MisfitError] = {}
    notes = []
    for task in _tasks(composer, experiment):
        entrants = []
        where = f" on {in_words(public_values(task))}" if task else ""
        for contender in _contenders(composer, typed, task):
            try:
                entrants.append(_entrant(composer, experiment, contender | task, plan.outside))
            except MisfitError as error:
                misfit = misfits[str([*contender.values()][-1])] = error
                notes.append(f"Left out{where}: {[*contender.values()][-1]}. {str(error).partition('. ')[0]}.")
        if not entrants:
            raise misfit
        _share_budget(entrants)
        everyone += entrants
        notes.append(f"Comparing {', '.join(one.name for one in entrants)}{where}, {_budget(entrants[0].config)}.")
    named = [str(name) for key in ("agent", *_USERS_OWN) for name in _values(composer, typed.get(key))]
    if absent := first_of(name for name in named if name in misfits and name not in (one.name for one in everyone)):
        raise misfits[absent]
    used = {"agent", *_USERS_OWN, *(item.key for entrant in everyone for item in entrant.items)}
    if idle := first_of(key for key, item in typed.items() if not (item.is_group or item.is_hydra or key in used)):
        raise InputError(f"{idle} is a key of none of these agents and envs.")
    refuse_above(len(everyone) * count, MAX_JOBS, "settings")
    plan.cases = [_tuned_case(composer, entrant, count, plan.outside) for entrant in everyone]
    refuse_above(plan.job_count, MAX_JOBS, "separate runs")
    keys = [key for part in ("labels", "fused", "axes") for case in plan.cases for key in getattr(case, part)]
    plan.keys = sorted(dict.fromkeys(keys), key=lambda key: key == "seed")
    plan.is_comparison = True
    return [*notes, f"Each gets up to {count} settings. {_forecast(plan, everyone)}"]
