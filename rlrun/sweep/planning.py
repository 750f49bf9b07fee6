"""From a sweep's overrides to its cases."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from rlrun.compose.composer import Composer
from rlrun.compose.interpolation import ResolverCache, interpolations
from rlrun.compose.overrides import Assignment, Edit
from rlrun.compose.template import Point, Template
from rlrun.config.groups import CustomAgent
from rlrun.config.schema import Natural, Schema, parse
from rlrun.config.tree import flatten, overlap, select
from rlrun.core.errors import InputError
from rlrun.families.registry import FAMILIES, KINDS, schema_of
from rlrun.sweep.axes import MAX_JOBS, MAX_POINTS, axis_length, axis_values, refuse_above, without_repeats
from rlrun.sweep.folders import names_its_jobs
from rlrun.sweep.plan import Case, dimensions
from rlrun.sweep.studies import Study

Draft = tuple[Case, list[Assignment]]
"""A case without its edits and axes, and the overrides of values that apply to it."""
_PER_POINT = ("job.num", "job.id", "override_dirname", "overrides")
_NAMING_KEYS = {f"agent.{key}" for schema in KINDS["agent"].values() if (key := getattr(schema, "naming_key", ""))}
"""Like a group, each of their values decides what other keys there are."""


class _Seed(Schema):
    seed: Natural


def _has_key(template: Template, item: Assignment) -> bool:
    """Whether the case's agent, env or buffer is one that the override can be meant for."""
    group, _, rest = item.key.partition(".")
    values = template.values.get(group)
    if group not in KINDS or not rest or not isinstance(values, dict) or rest.partition(".")[0] in values:
        return True
    schema = schema_of(group, values)
    return rest.partition(".")[0] in schema.model_fields or (schema is CustomAgent and item.prefix.startswith("+"))


def _with_declared_keys(template: Template, items: list[Assignment]) -> Template:
    """Those of a user's rule. They are read once, so that every job of the sweep runs the same one."""
    agent = template.values.get("agent")
    schema: Any = KINDS["agent"].get(str(agent.get("kind"))) if isinstance(agent, dict) else None
    if not (isinstance(agent, dict) and schema and schema.naming_key):
        return template
    edits = [item.edit for item in items if item.key in (*_NAMING_KEYS, "agent", "import_path") and not item.is_sweep]
    declared = Point(template, edits, ResolverCache()).declared_keys()
    return replace(template, values=template.values | {"agent": agent | declared})


def _drafts(composer: Composer, study: Study) -> Iterator[Draft]:
    """Each combination of groups. An axis that moves with a group has one value in each."""
    items = {item.key: item for item in study.assignments if item.is_sweep}
    groups = {key for key, item in items.items() if item.is_group or key in _NAMING_KEYS}
    moving = [key for key in items if key in groups or any(key in keys and groups & set(keys) for keys in study.zipped)]
    swept = without_repeats({key: axis_values(items[key], composer.library) for key in moving}, study.zipped)
    crossed = dimensions(swept, study.zipped)
    for places in product(*(range(len(swept[keys[0]])) for keys in crossed)):
        labels = {key: swept[key][place] for keys, place in zip(crossed, places, strict=True) for key in keys}
        chosen = [
            item.choosing(labels[item.key]) if item.key in labels and item.is_sweep else item
            for item in study.assignments
        ]
        template, only = composer.compose(chosen), study.only
        agent = template.choices.get("agent")
        values = [
            item for item in chosen if not (item.is_group or item.is_hydra) and agent in only.get(item.key, [agent])
        ]
        template = _with_declared_keys(template, values)
        lines = [str(item) for item in chosen if item.is_group]
        yield Case(study.labels | labels, template, lines, zipped=study.zipped, rerun_best=study.rerun_best), values


def draft_cases(composer: Composer, studies: list[Study]) -> list[Draft]:
    """A key applies to the cases that have it. If none has, it applies to all, to be judged as in a lone run."""
    drafts = [(study, *draft) for study in studies for draft in _drafts(composer, study)]
    offered = {item.key for _, _, items in drafts for item in items}
    for study in studies:
        for item in study.assignments:
            if not (item.is_group or item.is_hydra or item.key in offered | study.optional):
                raise InputError(f"{item.key} applies to none of the swept agents: see hydra.sweeper.only.")
    known = {item.key for _, case, items in drafts for item in items if _has_key(case.template, item)}
    finished = []
    for study, case, items in drafts:
        kept = [item for item in items if _has_key(case.template, item) or item.key not in known | study.optional]
        case.edits = [f"{item.prefix}{item.key}" if item.is_sweep else item.edit for item in kept]
        dropped = {item.key for item in study.assignments if not item.is_group} - {item.key for item in kept}
        case.labels = {key: value for key, value in case.labels.items() if key not in dropped}
        finished.append((case, kept))
    return finished


def listed_axes(composer: Composer, case: Case, axes: list[Assignment]) -> dict[str, list[Any]]:
    values = {
        item.key: axis_values(item, composer.library) for item in sorted(axes, key=lambda item: item.key == "seed")
    }
    if "seed" in values and not interpolations(values["seed"]):
        values["seed"] = [parse(_Seed, {"seed": seed}).seed for seed in values["seed"]]
    return without_repeats(values, case.zipped)


def _fusable(case: Case, axes: list[Assignment]) -> set[str]:
    """The axes that nothing else reads, sets, or moves with unless it fuses too."""
    template, fixed = case.template, [edit for edit in case.edits if isinstance(edit, Edit)]
    subdir = select(template.hydra, "sweep.subdir") if names_its_jobs(template) else ""
    read = interpolations([template.values, [edit.value for edit in fixed], [item.text for item in axes], subdir])
    swept, edited = {item.key for item in axes}, {leaf for edit in fixed for leaf in edit.leaves}
    # With stop.*, each setting ends at a step of its own.
    stops = {key for key, value in flatten(template.values).items() if key.startswith("stop.") and value is not None}
    apart = any(overlap(key, "stop") or overlap(key, "agent.kind") for key in swept | edited | stops)
    if apart or any(word in read for word in _PER_POINT):
        return set()
    schema: Any = schema_of("agent", agent := template.values["agent"])
    read += interpolations(select(template.hydra, "sweep.dir"))
    unread = {
        f"agent.{name}" for name in FAMILIES[schema.family].fusable(agent) if not re.search(rf"[.[]{name}\b", read)
    }
    own = {item.key for item in axes if item.key in unread - edited and "${" not in item.text}
    return {key for key in own if all(swept & set(keys) <= own for keys in case.zipped if key in keys)}


def _fused(case: Case, keys: set[str], outside: ResolverCache) -> Case:
    first = {key: values[0] for key, values in case.axes.items()}
    point = Point(case.template, case.edits_at(first), outside)
    config = point.config()
    schema, agent = type(config.agent), config.agent.model_dump()

    def checked(key: str, value: Any) -> Any:
        name = key.removeprefix("agent.")
        return getattr(parse(schema, agent | {name: value}, "agent."), name)

    fused = {key: [checked(key, value) for value in values] for key, values in case.axes.items() if key in keys}
    axes = {key: values for key, values in case.axes.items() if key not in keys}
    case = replace(case, axes=axes, fused=without_repeats(fused, case.zipped))
    files = point.origin(config).sources
    chunks = math.ceil(case.setting_count / FAMILIES[schema.family].settings_per_job(config.with_files(files)))
    return replace(case, chunk=math.ceil(case.setting_count / chunks))


def grid_cases(composer: Composer, studies: list[Study], outside: ResolverCache) -> list[Case]:
    drafts, points, jobs = [], 0, 0
    for case, items in draft_cases(composer, studies):
        axes = [item for item in items if item.is_sweep]
        lengths, fusable = {item.key: axis_length(item, composer.library) for item in axes}, _fusable(case, axes)
        crossed = [keys[0] for keys in dimensions(lengths, case.zipped)]
        points += math.prod(lengths[key] for key in crossed)
        jobs += math.prod(lengths[key] for key in crossed if key not in fusable)
        refuse_above(points, MAX_POINTS, "points")
        refuse_above(jobs, MAX_JOBS, "separate runs")
        drafts.append((case, axes, fusable))
    cases = []
    for case, axes, fusable in drafts:
        case.axes = listed_axes(composer, case, axes)
        cases.append(_fused(case, fusable, outside) if fusable else case)
    refuse_above(sum(case.job_count for case in cases), MAX_JOBS, "separate runs")
    return cases
