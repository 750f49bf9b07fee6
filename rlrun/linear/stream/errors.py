"""The error of fixed weights over a log's scored rows. It is quadratic in them, so one pass serves for all."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import linalg

from rlrun.core.jit import compiled
from rlrun.core.stats import pooled_moments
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


def _basis(
    coder: Coder, matrix_ff: Array, linear_f: Array, constant: float, direct: Callable[[Array], Array], baseline: float
) -> Basis:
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

    return Basis(coder.size, coder.axes, error_of, listed=coder.tilings, baseline=baseline)


def _length(values: Array) -> float:
    """BLAS scales as it sums, so no square overflows or vanishes."""
    return float(linalg.norm(values, check_finite=False))


def _return_misses(log: Log, coder: Coder, return_x: Array, weights_gf: Array) -> Array:
    length_g = np.zeros(len(weights_gf))
    for part in pieces(log.first_scored, len(return_x)):
        x = coder(log.row_x[part])
        length_g = np.hypot(length_g, [_length(x.times(weights_f) - return_x[part]) for weights_f in weights_gf])
    return np.asarray(length_g / np.sqrt(len(return_x) - log.first_scored))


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


def _is_constant(log: Log, number: int, part: slice) -> bool:
    """Its mean then leaves no error to go by, so the baseline is a prediction of 0."""
    return not (np.ptp(log.reward_x(number, part)) or np.ptp(log.gamma_x(log.questions[number].discount, part)))


def baseline_of(log: Log, number: int, part: slice) -> float:
    """The error of predicting the mean of these returns."""
    mean, deviation = pooled_moments(log.returns[number][part])
    return (0.0 if _is_constant(log, number, part) else float(deviation)) or abs(float(mean)) or 1.0


def return_errors(log: Log, coder: Coder) -> list[Basis]:
    """For each question, the mean of (w·x − the return that followed)²."""
    returns, first = log.returns, log.first_scored
    square_ff = np.zeros((coder.size, coder.size))
    linear_fk = np.zeros((coder.size, len(returns)))
    squares = {}
    for done, known in pairwise([first, *sorted(set(map(len, returns)))]):
        for part in pieces(done, known):
            x = coder(log.row_x[part])
            each_kt = [one[part] if len(one) >= known else np.zeros(len(x.values_tn)) for one in returns]
            _add_products(square_ff, x, x)
            _add_products(linear_fk, x, Rows(np.column_stack(each_kt)))
        squares[known] = square_ff / (known - first)
    bases = []
    for number, (return_x, linear_f) in enumerate(zip(returns, linear_fk.T, strict=True)):
        scored_x = return_x[first:]
        constant = float(np.square(scored_x).mean())
        baseline = baseline_of(log, number, slice(first, None))
        direct = partial(_return_misses, log, coder, return_x)
        square_ff = squares[len(return_x)]
        bases.append(_basis(coder, square_ff, linear_f / len(scored_x), constant, direct, baseline))
    return bases


def projected_errors(log: Log, coder: Coder) -> list[Basis]:
    """For each question, (b − Aw)ᵀC⁺(b − Aw), where A, b and C are the means of ρy(x − γ′x′)ᵀ, ρry and yyᵀ.

    y spans what x does, which leaves the error the same, but has no units or offsets to hide a direction from C⁺.
    """
    questions = log.questions
    unitless = coder_for(log, unitless=True)
    count = len(log.row_x) - log.first_scored
    # Those with a number for a discount share their sums.
    scalers = [one.discount if isinstance(one.discount, str) else 1.0 for one in questions]
    square_ff, own_ff = np.zeros((2, coder.size, coder.size))
    next_ff = {scaler: np.zeros_like(own_ff) for scaler in scalers}
    linear_fk, leak_fk = np.zeros((2, coder.size, len(questions)))
    total_2k = np.zeros((2, len(questions)))
    for part in pieces(log.first_scored, len(log.row_x)):
        row_t = log.row_x[part]
        y = unitless(row_t)
        rho_t = np.divide(*log.chances_x(part))
        reward_tk = np.column_stack([log.reward_x(k, part) for k in range(len(questions))])
        leak_tk = np.column_stack([1 - log.gamma_x(one.discount, part) for one in questions])
        _add_products(square_ff, y, y)
        _add_products(own_ff, y, coder(row_t), rho_t)
        for scaler, total_ff in next_ff.items():
            _add_products(total_ff, y, coder(row_t + 1), rho_t * log.gamma_x(scaler, part))
        _add_products(linear_fk, y, Rows(reward_tk), rho_t)
        _add_products(leak_fk, y, Rows(leak_tk), rho_t)
        total_2k += rho_t @ reward_tk, rho_t @ leak_tk
    # The constant whose TD errors have a mean of 0.
    mean_k = np.divide(total_2k[0], total_2k[1], out=np.zeros(len(questions)), where=total_2k[1] > 0)
    # Scaled first, so that how often a feature is on does not decide which directions count as spanned.
    length_f = np.sqrt(np.where(square_ff.diagonal() > 0, square_ff.diagonal(), 1))
    strength_u, turn_fu = np.linalg.eigh(square_ff / np.outer(length_f, length_f))
    is_spanned_u = strength_u > 1e-11 * strength_u[-1]
    whiten_uf = (turn_fu[:, is_spanned_u] / np.sqrt(count * strength_u[is_spanned_u])).T / length_f
    bases = []
    for number, (question, scaler) in enumerate(zip(questions, scalers, strict=True)):
        a_uf = whiten_uf @ (
            own_ff - (1.0 if isinstance(question.discount, str) else question.discount) * next_ff[scaler]
        )
        b_u = whiten_uf @ linear_fk[:, number]
        mean = 0.0 if _is_constant(log, number, slice(log.first_scored, None)) else mean_k[number]
        baseline = _length(b_u - mean * whiten_uf @ leak_fk[:, number]) or 1.0
        direct = partial(_projected_misses, a_uf, b_u)
        bases.append(_basis(coder, a_uf.T @ a_uf, b_u @ a_uf, float(b_u @ b_u), direct, baseline))
    return bases
