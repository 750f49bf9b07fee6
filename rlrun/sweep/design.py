"""A fixed number of settings that cover a search space evenly."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from hydra.core.override_parser.types import IntervalSweep
from scipy.stats import qmc

from rlrun.compose.library import Library
from rlrun.compose.overrides import Assignment
from rlrun.core.lossless import identity
from rlrun.core.seeding import stream
from rlrun.sweep.axes import axis_values
from rlrun.sweep.plan import combinations
from rlrun.sweep.search_space import stored_axis


def _rounded(value: float, span: float) -> float:
    """To the two digits that a paper would give, or more where the interval is narrow."""
    scale = min(abs(value), span)
    return round(value, 1 - math.floor(math.log10(scale))) if scale else value


def _levels(axis: Assignment, count: int, library: Library) -> list[Any]:
    """The values of a list, or `count` from one end of an interval to the other."""
    sweep = None if axis.given else axis.parsed.value()
    if not isinstance(sweep, IntervalSweep):
        return axis_values(axis, library) if axis.is_sweep else [axis.value]
    low, high = stored_axis(axis, library)["tried"]
    spaced = (np.geomspace if "log" in sweep.tags else np.linspace)(low, high, max(2, count))[1:-1].tolist()
    inner = [round(value) if isinstance(low + high, int) else _rounded(value, high - low) for value in spaced]
    return list(dict.fromkeys([low, *inner, high]))


def settings_for(
    axes: Sequence[Assignment], defaults: dict[str, Any], count: int, library: Library
) -> list[dict[str, Any]]:
    """The defaults, and then a Latin hypercube. A space with no more than `count` settings gives them all."""
    levels = {axis.key: _levels(axis, count - 1, library) for axis in axes}
    if math.prod(map(len, levels.values())) < count:
        candidates = list(combinations(levels, []))
    else:
        rng = stream(0, "design")
        places = qmc.LatinHypercube(len(levels), scramble=False, optimization="random-cd", rng=rng).random(count - 1)
        # These stand in for any that repeat another.
        places = np.concatenate([places, rng.random((20 * count, len(levels)))])
        candidates = [
            {key: values[int(place * len(values))] for place, (key, values) in zip(row, levels.items(), strict=True)}
            for row in places
        ]
    distinct: dict[str, dict[str, Any]] = {}
    for setting in (defaults, *candidates):
        numbers = [float(value) if type(value) is int else value for value in setting.values()]
        distinct.setdefault(identity(numbers), setting)
    return list(distinct.values())[:count]
