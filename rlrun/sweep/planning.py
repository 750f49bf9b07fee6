"""From a sweep's overrides to its cases."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rlrun.compose.composer import Composer
from rlrun.compose.interpolation import ResolverCache, interpolations
from rlrun.compose.overrides import Assignment, Edit
from rlrun.compose.template import Point, Template
from rlrun.config.groups import PREDICTIONS, CustomAgent
from rlrun.config.schema import Natural, Schema, parse
from rlrun.config.tree import flatten, overlap, select
from rlrun.core.errors import InputError
from rlrun.core.lossless import identity
from rlrun.registry import FAMILIES, KINDS, family_of_kind, schema_of
from rlrun.sweep.axes import MAX_JOBS, MAX_POINTS, axis_values, refuse_above, without_repeats
from rlrun.sweep.experiments import Experiment
from rlrun.sweep.folders import names_its_jobs
from rlrun.sweep.plan import Case, combinations

Draft = tuple[Case, list[Assignment]]
"""A case without its edits and axes, and the overrides of values that apply to it."""
_PER_POINT = ("job.num", "job.id", "override_dirname", "overrides")
_FOR_EPISODES = ("eval.episodes", "eval.deterministic", "eval.seed", "eval.pace", "eval.env")
_NAMING_KEYS = {f"agent.{key}" for schema in KINDS["agent"].values() if (key := getattr(schema, "naming_key", ""))}
"""Like a group, each of their values decides what other keys there are."""


class _Seed(Schema):
    seed: Natural


def has_key(template: Template, item: Assignment) -> bool:
    """Whether the case's agent, env or buffer is one that the override can be meant for."""
    agent = template.values.get("agent")
    if isinstance(agent, dict) and item.key.startswith(_FOR_EPISODES):
        return family_of_kind(agent.get("kind")).serves != PREDICTIONS
    group, _, rest = item.key.partition(".")
    name = rest.partition(".")[0]
    values = template.values.get(group)
    if group not in KINDS or not name or not isinstance(values, dict) or name in values:
        return True
    schema = schema_of(group, values)
    return name in schema.model_fields or (schema is CustomAgent and item.prefix.startswith("+"))


def _with_declared_keys(template: Template, items: list[Assignment]) -> Template:
    """Those of a user's rule or algorithm. They are read once, so that every job of the sweep runs the same one."""
    agent = template.values.get("agent")
    if not isinstance(agent, dict):
        return template
    schema: Any = KINDS["agent"].get(str(agent.get("kind")))
    if not (schema and schema.naming_key):
        return template
    edits = [item.edit for item in items if item.key in (*_NAMING_KEYS, "agent", "import_path") and not item.is_sweep]
    completed = Point(template, edits, ResolverCache()).completed_agent()
    return replace(template, values=template.values | {"agent": completed})


def _group_choices(composer: Composer, experiment: Experiment) -> Iterator[dict[str, Any]]:
    """Each combination of groups. An axis that moves with a group has one value in each."""
    axes = {item.key: item for item in experiment.assignments if item.is_sweep}
    moving = {key for key, item in axes.items() if item.is_group or key in _NAMING_KEYS}
    for keys in experiment.zipped:
        if moving.intersection(keys):
            moving.update(keys)
    values = {key: axis_values(item, composer.library) for key, item in axes.items() if key in moving}
    return combinations(without_repeats(values, experiment.zipped), experiment.zipped)


def draft_case(composer: Composer, experiment: Experiment, labels: dict[str, Any]) -> Draft:
    chosen = []
    for item in experiment.assignments:
        chosen.append(item.choosing(labels[item.key]) if item.key in labels and item.is_sweep else item)
    template = composer.compose(chosen)
    agent = template.choices.get("agent")
    values = [item for item in chosen if not (item.is_group or item.is_hydra)]
    values = [item for item in values if item.key not in experiment.only or agent in experiment.only[item.key]]
    groups = [str(item) for item in chosen if item.is_group]
    case = Case(
        experiment.labels | labels, _with_declared_keys(template, values), groups, rerun_best=experiment.rerun_best
    )
    return case, values


def _refuse_unoffered(experiments: list[Experiment], offered: set[str]) -> None:
    for experiment in experiments:
        for item in experiment.assignments:
            if not (item.is_group or item.is_hydra or item.key in offered or item.key in experiment.optional):
                raise InputError(f"{item.key} applies to none of the swept agents: see hydra.sweeper.only.")


def _narrow(case: Case, experiment: Experiment, kept: list[Assignment]) -> None:
    """Leave the case with no trace of the keys that do not apply to it."""
    dropped = {item.key for item in experiment.assignments if not item.is_group} - {item.key for item in kept}
    case.edits = [f"{item.prefix}{item.key}" if item.is_sweep else item.edit for item in kept]
    case.labels = {key: value for key, value in case.labels.items() if key not in dropped}
    for keys in experiment.zipped:
        left = [key for key in keys if key not in dropped]
        if len(left) > 1:
            case.zipped.append(left)


def draft_cases(composer: Composer, experiments: list[Experiment]) -> list[Draft]:
    """A key applies to the cases that have it. If none has, it applies to all, to be judged as in a lone run."""
    drafts = []
    offered = set()
    known = set()
    for experiment in experiments:
        for labels in _group_choices(composer, experiment):
            case, items = draft_case(composer, experiment, labels)
            drafts.append((experiment, case, items))
            offered |= {item.key for item in items}
            known |= {item.key for item in items if has_key(case.template, item)}
    _refuse_unoffered(experiments, offered)
    distinct: dict[str, Draft] = {}
    for experiment, case, items in drafts:
        droppable = known | experiment.optional
        kept = [item for item in items if has_key(case.template, item) or item.key not in droppable]
        _narrow(case, experiment, kept)
        # Cases that differed only in what does not apply to them are one.
        distinct.setdefault(identity(case.labels), (case, kept))
    return list(distinct.values())


def listed_axes(composer: Composer, case: Case, axes: list[Assignment]) -> dict[str, list[Any]]:
    values = {
        item.key: axis_values(item, composer.library) for item in sorted(axes, key=lambda item: item.key == "seed")
    }
    if "seed" in values and not interpolations(values["seed"]):
        refuse_above(len(values["seed"]), MAX_JOBS, "separate runs")
        values["seed"] = [parse(_Seed, {"seed": seed}).seed for seed in values["seed"]]
    return without_repeats(values, case.zipped)


def _must_run_apart(template: Template, keys: set[str], read: str) -> bool:
    """`keys` are those that are set or swept, and `read` is the text of every interpolation."""
    # With stop.*, each setting ends at a step of its own.
    stops = [key for key, value in flatten(template.values).items() if key.startswith("stop.") and value is not None]
    if stops or any(overlap(key, "stop") or overlap(key, "agent.kind") for key in keys):
        return True
    return any(word in read for word in _PER_POINT)


def _fusable(case: Case, axes: list[Assignment]) -> set[str]:
    """The axes that nothing else reads, sets, or moves with unless it fuses too."""
    template = case.template
    fixed = [edit for edit in case.edits if isinstance(edit, Edit)]
    edited = {leaf for edit in fixed for leaf in edit.leaves}
    swept = {item.key for item in axes}
    read = interpolations([template.values, [edit.value for edit in fixed], [item.text for item in axes]])
    if names_its_jobs(template):
        read += interpolations(select(template.hydra, "sweep.subdir"))
    if _must_run_apart(template, swept | edited, read):
        return set()
    read += interpolations(select(template.hydra, "sweep.dir"))
    agent = template.values["agent"]
    schema: Any = schema_of("agent", agent)
    unread = set()
    for name in FAMILIES[schema.needs].fusable(agent):
        if not re.search(rf"[.[]{name}\b", read):
            unread.add(f"agent.{name}")
    fusable = {item.key for item in axes if item.key in unread - edited and "${" not in item.text}
    for keys in case.zipped:
        if not swept.intersection(keys) <= fusable:
            fusable.difference_update(keys)
    return fusable


def _fused(case: Case, keys: set[str], outside: ResolverCache) -> Case:
    first = {key: values[0] for key, values in case.axes.items()}
    point = Point(case.template, case.edits_at(first), outside)
    config = point.config()
    schema = type(config.agent)
    agent = config.agent.model_dump()
    axes = {}
    fused = {}
    for key, values in case.axes.items():
        if key in keys:
            name = key.removeprefix("agent.")
            fused[key] = [getattr(parse(schema, agent | {name: value}, "agent."), name) for value in values]
        else:
            axes[key] = values
    case = replace(case, axes=axes, fused=without_repeats(fused, case.zipped))
    most = FAMILIES[schema.needs].settings_per_job(config.with_files(point.origin(config).sources))
    chunks = math.ceil(case.setting_count / most)
    return replace(case, chunk=math.ceil(case.setting_count / chunks))


def fused_where_possible(case: Case, axes: list[Assignment], outside: ResolverCache) -> Case:
    fusable = _fusable(case, axes)
    return _fused(case, fusable, outside) if fusable else case


def grid_cases(composer: Composer, experiments: list[Experiment], outside: ResolverCache) -> list[Case]:
    cases = []
    points = 0
    for case, items in draft_cases(composer, experiments):
        axes = [item for item in items if item.is_sweep]
        case.axes = listed_axes(composer, case, axes)
        points += case.job_count
        refuse_above(points, MAX_POINTS, "points")
        cases.append(fused_where_possible(case, axes, outside))
        refuse_above(sum(case.job_count for case in cases), MAX_JOBS, "separate runs")
    return cases
