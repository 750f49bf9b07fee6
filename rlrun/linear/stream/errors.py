"""The error of fixed weights over a whole log. It is quadratic in them, so one pass over the log serves for all."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import linalg

from rlrun.core.jit import compiled
from rlrun.core.types import Array
from rlrun.linear.basis import Basis
from rlrun.linear.layout import DENSE
from rlrun.linear.stream.coding import Coder, Rows, coder_for
from rlrun.linear.stream.log import Log

PIECE = 4096
_CANCELLED = 1e-9
"""A squared error that is this share of the terms that make it has lost most of its digits."""
_SMALLEST_SQUARE = 1e-290


@compiled
def _add_sparse_products(total_fg: Array, left_tn: Array, rows_tn: Array, right_tm: Array, columns_tm: Array) -> None:
    for time in range(len(left_tn)):
        for one in range(left_tn.shape[1]):
            factor, total_g = left_tn[time, one], total_fg[rows_tn[time, one]]
            for other in range(right_tm.shape[1]):
                total_g[np.uint64(columns_tm[time, other])] += factor * right_tm[time, other]


@compiled
def _quadratic(matrix_ff: Array, linear_f: Array, weights_fg: Array) -> Array:
    """wᵀMw − 2 l·w for each setting, where M is symmetric."""
    settings = weights_fg.shape[1]
    total_g, row_g = np.zeros(settings), np.zeros(settings)
    for row in range(len(linear_f)):
        for setting in range(settings):
            row_g[setting] = 0.5 * matrix_ff[row, row] * weights_fg[row, setting] - linear_f[row]
        for column in range(row):
            entry = matrix_ff[row, column]
            for setting in range(settings if entry else 0):
                row_g[setting] += entry * weights_fg[column, setting]
        for setting in range(settings):
            total_g[setting] += 2 * row_g[setting] * weights_fg[row, setting]
    return total_g


def _basis(coder: Coder, matrix_ff: Array, linear_f: Array, constant: float, direct: Callable[[Array], Array]) -> Basis:
    """`direct` gives the error from the misses themselves. It is slower, but nothing in it cancels."""

    def error_of(weights_rgu: Array) -> Array:
        weights_gu = weights_rgu[0]
        squared_g = _quadratic(matrix_ff, linear_f, np.ascontiguousarray(weights_gu.T)) + constant
        # Overflow can leave −∞, which must not pass for no error.
        error_g = np.where(np.isfinite(squared_g), np.sqrt(np.abs(squared_g)), np.inf)
        terms_g = (np.square(weights_gu) * matrix_ff.diagonal()).sum(axis=1) + constant
        is_lost_g = np.isfinite(terms_g) & (squared_g <= _CANCELLED * terms_g)
        if not (_SMALLEST_SQUARE < constant < np.inf and np.isfinite(matrix_ff.trace())):
            is_lost_g = np.isfinite(weights_gu).all(axis=1)
        if is_lost_g.any():
            error_g[is_lost_g] = direct(weights_gu[is_lost_g])
        return np.where(np.isnan(error_g), np.inf, error_g)[None]

    return Basis(coder.size, coder.axes, error_of, listed=coder.tilings)


def _length(values: Array) -> float:
    """BLAS scales as it sums, so no square overflows or vanishes."""
    return float(linalg.norm(values, check_finite=False))


def _return_misses(log: Log, coder: Coder, return_x: Array, weights_gf: Array) -> Array:
    length_g = np.zeros(len(weights_gf))
    for part in pieces(0, len(return_x)):
        x = coder(log.row_x[part])
        length_g = np.hypot(length_g, [_length(x.times(weights_f) - return_x[part]) for weights_f in weights_gf])
    return np.asarray(length_g / np.sqrt(len(return_x)))


def _projected_misses(a_uf: Array, b_u: Array, weights_gf: Array) -> Array:
    return np.array([_length(b_u - a_uf @ weights_f) for weights_f in weights_gf])


def _add_products(total_fg: Array, left: Rows, right: Rows, weight_t: Array | float = 1.0) -> None:
    left_tn = left.values_tn * np.reshape(weight_t, (-1, 1))
    if left.columns_tn is DENSE:
        total_fg += np.einsum("tf,tg->fg", left_tn, right.values_tn)
        return
    columns_tm = right.columns_tn
    if columns_tm is DENSE:
        columns_tm = np.tile(np.arange(total_fg.shape[1]), (len(left_tn), 1))
    _add_sparse_products(total_fg, left_tn, left.columns_tn, right.values_tn, columns_tm)


def pieces(start: int, stop: int) -> Iterator[slice]:
    return (slice(first, min(first + PIECE, stop)) for first in range(start, stop, PIECE))


def return_errors(log: Log, coder: Coder) -> list[Basis]:
    """For each question, the mean of (w·x − the return that followed)²."""
    returns = log.returns
    square_ff = np.zeros((coder.size, coder.size))
    linear_fk = np.zeros((coder.size, len(returns)))
    squares = {}
    for done, known in pairwise([0, *sorted(set(map(len, returns)))]):
        for part in pieces(done, known):
            x = coder(log.row_x[part])
            each_kt = [one[part] if len(one) >= known else np.zeros(len(x.values_tn)) for one in returns]
            _add_products(square_ff, x, x)
            _add_products(linear_fk, x, Rows(np.column_stack(each_kt)))
        squares[known] = square_ff / known
    bases = []
    for return_x, linear_f in zip(returns, linear_fk.T, strict=True):
        count = len(return_x)
        constant = float(np.square(return_x).mean())
        direct = partial(_return_misses, log, coder, return_x)
        bases.append(_basis(coder, squares[count], linear_f / count, constant, direct))
    return bases


def projected_errors(log: Log, coder: Coder) -> list[Basis]:
    """For each question, (b − Aw)ᵀC⁺(b − Aw), where A, b and C are the means of ρy(x − γ′x′)ᵀ, ρry and yyᵀ.

    y spans what x does, which leaves the error the same, but has no units or offsets to hide a direction from C⁺.
    """
    questions = log.config.questions
    unitless = coder_for(log, unitless=True)
    count = len(log.row_x)
    square_ff, own_ff, next_ff = np.zeros((3, coder.size, coder.size))
    linear_fk = np.zeros((coder.size, len(questions)))
    for part in pieces(0, count):
        row_t = log.row_x[part]
        y = unitless(row_t)
        rho_t = np.divide(*log.chances_x(part))
        rewards_tk = np.column_stack([log.reward_x(k, part) for k in range(len(questions))])
        _add_products(square_ff, y, y)
        _add_products(own_ff, y, coder(row_t), rho_t)
        _add_products(next_ff, y, coder(row_t + 1), rho_t * ~log.ends_x[part])
        _add_products(linear_fk, y, Rows(rewards_tk), rho_t)
    # Scaled first, so that how often a feature is on does not decide which directions count as spanned.
    length_f = np.sqrt(np.where(square_ff.diagonal() > 0, square_ff.diagonal(), 1))
    strength_u, turn_fu = np.linalg.eigh(square_ff / np.outer(length_f, length_f))
    is_spanned_u = strength_u > 1e-11 * strength_u[-1]
    whiten_uf = (turn_fu[:, is_spanned_u] / np.sqrt(count * strength_u[is_spanned_u])).T / length_f
    bases = []
    for question, linear_f in zip(questions, linear_fk.T, strict=True):
        a_uf = whiten_uf @ (own_ff - question.discount * next_ff)
        b_u = whiten_uf @ linear_f
        direct = partial(_projected_misses, a_uf, b_u)
        bases.append(_basis(coder, a_uf.T @ a_uf, b_u @ a_uf, float(b_u @ b_u), direct))
    return bases
