"""Where each number lives in the arrays that the kernel works on."""

import math
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from rlrun.core.types import Array
from rlrun.linear.program import Program

ERROR, AREA = 0, 1
"""Rows of every learner's memory: its error now, and that error summed over steps since the last edge."""

COLUMNS = ("reward", "gamma_next", "pi", "mu", "rho", "continues", "active", "xi_zero", "xi_max", "outcome")
"""Of a question's table, which has a row for each possible transition. A log's outcome is the return, or NaN."""
LAST = {"gamma": "gamma_next", "pi_last": "pi", "mu_last": "mu", "rho_last": "rho", "continuing": "continues"}
"""The parts of a rule's `t` that come from the row of the step before."""


class Move(IntEnum):
    """Its moves' columns. The error counts once for each tick: before every update, or after an episode's last."""

    STATE, NEXT_STATE, MATTERS, TICKS_BEFORE, TICKS_AFTER = range(5)


Scoring = Literal["sum", "matrix", "none"]
"""How the kernel finds the error after an update: feature by feature, through a matrix, or not at all."""
DENSE = np.zeros((0, 0), np.int64)


class Transitions(NamedTuple):
    """What a question makes of each possible transition."""

    table_xy: Array
    moves_x5: Array
    features_rsn: Array
    """For each repetition, or one for all."""
    columns_sn: Array
    """Which feature each of those values is; `DENSE` if they are all there, in order."""


def table_of(
    reward_x: Array,
    gamma_x: Array,
    pi_x: Array,
    mu_x: Array,
    active_x: Any,
    xi: tuple[float, float],
    outcome_x: Any = 0,
) -> Array:
    """Its last row, of zeros, stands for no transition."""
    table_xy = np.zeros((len(reward_x) + 1, len(COLUMNS)))
    for place, column in enumerate((reward_x, gamma_x, pi_x, mu_x, pi_x / mu_x, gamma_x > 0, active_x, *xi, outcome_x)):
        table_xy[:-1, place] = column
    return table_xy


def moves_of(state_x: Array, *others: Any) -> Array:
    moves_x5 = np.zeros((len(state_x) + 1, len(Move)), np.int64)
    for place, column in enumerate((state_x, *others)):
        moves_x5[:-1, place] = column
    return moves_x5


def aligned_zeros(shape: tuple[int, ...]) -> Array:
    """On a cache line, so that no SIMD load straddles two."""
    spare = np.zeros(math.prod(shape) + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)


def rows_of(program: Program, size: int) -> dict[str, slice]:
    """Of each variable in one learner's memory."""
    counts = dict.fromkeys(program.vectors, size) | dict.fromkeys(program.scalars, 1)
    if program.outer:
        counts["A"] = size * size
    ends = pairwise(accumulate(counts.values(), initial=AREA + 1))
    return {name: slice(*span) for name, span in zip(counts, ends, strict=True)}
