"""The values of a sweep's axes, and the limits on how many there may be."""

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from hydra.core.override_parser.types import ChoiceSweep, Glob, RangeSweep

from rlrun.compose.library import Library
from rlrun.compose.overrides import Assignment, full_key, plain_value, read_assignment
from rlrun.core.errors import InputError, suggest
from rlrun.core.lossless import identity
from rlrun.sweep.plan import dimensions

MAX_POINTS = 10_000_000
MAX_JOBS = 100_000


def refuse_above(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"This sweep has {count:,} {what} or more; the limit is {limit:,}. Split it, or use Optuna.")


class Steps(NamedTuple):
    """A range, in exact decimals. Hydra's own sums floats, and its sort() moves a range off its values."""

    first: Fraction
    step: Fraction
    length: int
    kind: type[int] | type[float]

    def values(self) -> list[Any]:
        refuse_above(self.length, MAX_POINTS, "values on one axis")
        return [self.kind(self.first + place * self.step) for place in range(self.length)]


def steps_of(axis: Assignment) -> Steps | None:
    """None unless the axis is a range."""
    sweep = None if axis.given else axis.parsed.value()
    if not isinstance(sweep, RangeSweep):
        return None
    kind = int if all(isinstance(end, int) for end in (sweep.start, sweep.stop, sweep.step)) else float
    # The call alone, without the sort() or cast around it. Its arguments may be casts too.
    call = re.findall(r"range\s*\((?:[^()]|\([^()]*\))*\)", axis.text)[-1]
    typed: Any = read_assignment(f"x={call}").parsed.value()
    numbers = [kind(number) for number in (typed.start, typed.stop, typed.step)]
    if not all(map(math.isfinite, numbers)) or (numbers[1] - numbers[0]) * numbers[2] <= 0:
        raise InputError(f"{axis} holds no values, or never ends.")
    start, stop, step = (Fraction(str(number)) for number in numbers)
    length = math.ceil((stop - start) / step)
    if (step > 0) != (sweep.step > 0):
        return Steps(start + (length - 1) * step, -step, length, kind)
    return Steps(start, step, length, kind)


def axis_values(axis: Assignment, library: Library) -> list[Any]:
    if axis.given:
        return list(axis.given)
    sweep = axis.parsed.value()
    if isinstance(sweep, Glob):
        values: list[Any] = sweep.filter(library.options(axis.key))
    elif steps := steps_of(axis):
        values = steps.values()
    elif isinstance(sweep, ChoiceSweep):
        values = [plain_value(value) for value in sweep.list]
    else:
        raise InputError(f"{axis} is not a list of values. A search over an interval needs hydra/sweeper=optuna.")
    if not values:
        raise InputError(f"{axis} holds no values.")
    return values


def without_repeats(axes: Mapping[str, list[Any]], zipped: Sequence[Sequence[str]]) -> dict[str, list[Any]]:
    """A repeated seed would pass for independent evidence. Zipped axes repeat only where they all do."""
    kept: dict[str, list[Any]] = {}
    for keys in dimensions(axes, zipped):
        rows = {identity(row): row for row in zip(*(axes[key] for key in keys), strict=True)}
        kept |= {key: [row[column] for row in rows.values()] for column, key in enumerate(keys)}
    return {key: kept[key] for key in axes}


def read_zip(lists: list[list[str]], lengths: Mapping[str, int]) -> list[list[str]]:
    """`lengths` has each key that was set."""
    zipped = [[full_key(key.lstrip("+")) for key in keys] for keys in lists]
    named = [key for keys in zipped for key in keys]
    for key in named:
        if key not in lengths:
            swept = [name for name, length in lengths.items() if length > 1]
            raise InputError(f"hydra.sweeper.zip names {key}, which is not an axis. {suggest(key, swept)}")
        if named.count(key) > 1:
            raise InputError(f"hydra.sweeper.zip names {key} twice.")
    for keys in zipped:
        if len({lengths[key] for key in keys}) > 1:
            counts = ", ".join(f"{key} has {lengths[key]:,}" for key in keys)
            raise InputError(f"The axes in hydra.sweeper.zip must have equally many values, but {counts}.")
    return zipped
