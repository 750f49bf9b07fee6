"""From overrides to a plan in which every point has been checked."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import ChoiceSweep, Glob, RangeSweep

from rlrun.compose.composer import Composer
from rlrun.compose.overrides import FILE_KEYS, Assignment, plain_value, value_text
from rlrun.compose.resolve import interpolations, resolve
from rlrun.config.schema import parse
from rlrun.config.tree import flatten, updated
from rlrun.core.errors import InputError
from rlrun.families.registry import FAMILIES, KINDS, running
from rlrun.run.saved import starting_point
from rlrun.sweep.plan import Case

MAX_POINTS = 10_000_000
MAX_JOBS = 100_000


def _axis_length(axis: Assignment, composer: Composer) -> int:
    """Counted without listing a range."""
    sweep = axis.parsed.value()
    if not isinstance(sweep, RangeSweep):
        return len(axis_values(axis, composer))
    span = ((sweep.stop or 0) - (sweep.start or 0)) / sweep.step if sweep.step else 0
    if not 0 < span < math.inf:
        raise InputError(f"{axis} holds no values, or never ends.")
    return math.ceil(span)


def axis_values(axis: Assignment, composer: Composer) -> list[Any]:
    sweep = axis.parsed.value()
    if isinstance(sweep, Glob):
        values: list[Any] = sweep.filter(composer.options(axis.key))
    elif isinstance(sweep, RangeSweep):
        values = list(sweep.range())
    elif isinstance(sweep, ChoiceSweep):
        values = [plain_value(value) for value in sweep.list]
    else:
        raise InputError(f"{axis} is not a list of values. A search over an interval needs hydra/sweeper=optuna.")
    if not values:
        raise InputError(f"{axis} holds no values.")
    # A repeated seed would pass for independent evidence.
    return list({value_text(value): value for value in values}.values())


def _refuse_above(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"This sweep has {count:,} {what} or more; the limit is {limit:,}. Split it, or use Optuna.")


def _has_key(values: dict[str, Any], key: str) -> bool:
    group, _, rest = key.partition(".")
    return group not in KINDS or not rest or rest.partition(".")[0] in values[group]


def _cases(
    composer: Composer, assignments: list[Assignment], only: dict[str, list[str]]
) -> Iterator[tuple[Case, list[Assignment]]]:
    """Each combination of groups, and the value overrides that apply to it."""
    groups = [item for item in assignments if item.is_group]
    swept = {item.key: axis_values(item, composer) for item in groups if item.parsed.is_sweep_override()}
    for names in product(*swept.values()):
        labels = dict(zip(swept, names, strict=True))
        chosen = [replace(item, text=value_text(labels[item.key])) if item.key in labels else item for item in groups]
        composed = composer.compose(chosen)
        agent, values = composed.choices["agent"], composed.values
        applying = [
            item
            for item in assignments
            if not item.is_group and _has_key(values, item.key) and agent in only.get(item.key, [agent])
        ]
        yield Case(labels, composed.choices, values, [str(item) for item in chosen], axes={}), applying


def plan_cases(
    composer: Composer, assignments: list[Assignment], only: dict[str, list[str]], optional: set[str]
) -> list[Case]:
    """A key applies to the cases that have it. Unless it is `optional`, at least one must."""
    lengths = {item.key: _axis_length(item, composer) for item in assignments if item.parsed.is_sweep_override()}
    drafts, points = [], 0
    for case, applying in _cases(composer, assignments, only):
        points += math.prod(lengths.get(item.key, 1) for item in applying)
        _refuse_above(points, MAX_POINTS, "points")
        drafts.append((case, applying))
    used = {item.key for _, applying in drafts for item in applying}
    for item in assignments:
        if not item.is_group and item.key not in used | optional:
            # The schema words the refusal, unless a user's own trainer takes any key.
            resolve(drafts[0][0].values, {item.key: 0})
            raise InputError(f"{item.key} applies to none of the swept agents.")
    cases = [_fill(composer, case, applying, lengths) for case, applying in drafts]
    _refuse_above(sum(case.job_count for case in cases), MAX_JOBS, "separate runs")
    for case in cases:
        _check_points(case)
    return cases


def _anchored(key: str, value: Any) -> Any:
    """Files by their whole paths, since the sweep may be resumed from another folder."""
    is_path = key in FILE_KEYS and isinstance(value, str) and "${" not in value
    return str(Path(value).expanduser().absolute()) if is_path else value


def _fill(composer: Composer, case: Case, applying: list[Assignment], lengths: dict[str, int]) -> Case:
    fixed = [item for item in applying if item.key not in lengths]
    values = updated(case.values, {item.key: item.parsed.value() for item in fixed})
    paths = {key: _anchored(key, value) for key, value in flatten(values).items() if key in FILE_KEYS}
    values = updated(values, paths | composer.import_path(values))
    schema = composer.schema("agent", case.choices["agent"])
    # A parameter that an interpolation reads must be set point by point.
    read = " ".join(interpolations(values))
    family = FAMILIES[schema.family]
    fusable = {f"agent.{name}" for name in family.fusable(schema) if f".{name}" not in read}
    swept = sorted((item for item in applying if item.key in lengths), key=lambda item: item.key == "seed")
    _refuse_above(math.prod(lengths[item.key] for item in swept if item.key not in fusable), MAX_JOBS, "separate runs")
    axes = {item.key: [_anchored(item.key, value) for value in axis_values(item, composer)] for item in swept}
    fused = {key: axes.pop(key) for key in list(axes) if key in fusable}
    case = replace(case, values=values, overrides=case.overrides + [str(item) for item in fixed], axes=axes)
    if not fused:
        return case
    config = resolve(values, {key: options[0] for key, options in (axes | fused).items()})
    agent = config.agent.model_dump()
    for key, options in fused.items():
        name = key.removeprefix("agent.")
        fused[key] = [getattr(parse(schema, agent | {name: option}, "agent."), name) for option in options]
    case.fused = fused
    chunks = math.ceil(case.setting_count / family.settings_per_job(config))
    return replace(case, chunk=math.ceil(case.setting_count / chunks))


def _check_points(case: Case) -> None:
    checked = set()
    for values in product(*case.axes.values()):
        config = resolve(case.values, dict(zip(case.axes, values, strict=True)))
        if (identity := json.dumps(config.plain() | {"seed": 0})) not in checked:
            checked.add(identity)
            running(config).check(config)
            if config.init_from:
                starting_point(config)
