"""The error of fixed weights over a whole log. It is quadratic in them, so one pass over the log serves for all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rlrun.core.jit import compiled
from rlrun.core.types import Array
from rlrun.families.prediction.basis import Axes, Basis
from rlrun.families.prediction.layout import DENSE
from rlrun.families.prediction.stream.coding import Coder, Rows
from rlrun.families.prediction.stream.log import Log

PIECE = 4096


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


@dataclass(frozen=True)
class LogBasis(Basis):
    matrix_ff: Array
    linear_f: Array
    constant: float
    tilings: int

    @property
    def listed(self) -> int:
        return self.tilings

    def error_of(self, weights_rgu: Array) -> Array:
        squared_g = _quadratic(self.matrix_ff, self.linear_f, np.ascontiguousarray(weights_rgu[0].T)) + self.constant
        # Overflow can leave −∞, which must not pass for no error.
        return np.where(np.isfinite(squared_g), np.sqrt(np.abs(squared_g)), np.inf)[None]


def _basis(coder: Coder, matrix_ff: Array, linear_f: Array, constant: float) -> LogBasis:
    unit_f = coder.unit_f
    axes = Axes(np.diag(1 / unit_f)[None], np.diag(unit_f)[None]) if (unit_f != 1).any() else None
    return LogBasis(coder.size, axes, matrix_ff, np.ascontiguousarray(linear_f), constant, coder.tilings)


def _add_products(total_fg: Array, left: Rows, right: Rows, weight_t: Array | float = 1.0) -> None:
    left_tn = left.values_tn * np.reshape(weight_t, (-1, 1))
    if left.columns_tn is DENSE:
        total_fg += np.einsum("tf,tg->fg", left_tn, right.values_tn)
        return
    columns_tm = (
        np.tile(np.arange(total_fg.shape[1]), (len(left_tn), 1)) if right.columns_tn is DENSE else right.columns_tn
    )
    _add_sparse_products(total_fg, left_tn, left.columns_tn, right.values_tn, columns_tm)


def pieces(start: int, stop: int) -> Iterator[slice]:
    return (slice(first, min(first + PIECE, stop)) for first in range(start, stop, PIECE))


def return_errors(log: Log, coder: Coder) -> list[LogBasis]:
    """For each question, the mean of (w·x − the return that followed)²."""
    returns, done, squares = log.returns, 0, {}
    square_ff, linear_fk = np.zeros((coder.size, coder.size)), np.zeros((coder.size, len(returns)))
    for known in sorted(set(map(len, returns))):
        for part in pieces(done, known):
            x, zeros_t = coder(log.row_x[part]), np.zeros(part.stop - part.start)
            _add_products(square_ff, x, x)
            _add_products(
                linear_fk, x, Rows(np.column_stack([one[part] if len(one) >= known else zeros_t for one in returns]))
            )
        done, squares[known] = known, square_ff / known
    return [
        _basis(coder, squares[len(return_x)], linear_f / len(return_x), float(np.square(return_x).mean()))
        for return_x, linear_f in zip(returns, linear_fk.T, strict=True)
    ]


def projected_errors(log: Log, coder: Coder) -> list[LogBasis]:
    """For each question, (b − Aw)ᵀC⁺(b − Aw), where A, b and C are the means of ρx(x − γ′x′)ᵀ, ρrx and xxᵀ."""
    questions, count = log.config.questions, len(log.row_x)
    square_ff, own_ff, next_ff = np.zeros((3, coder.size, coder.size))
    linear_fk = np.zeros((coder.size, len(questions)))
    for part in pieces(0, count):
        x, rho_t = coder(log.row_x[part]), np.divide(*log.chances_x(part))
        _add_products(square_ff, x, x)
        _add_products(own_ff, x, x, rho_t)
        _add_products(next_ff, x, coder(log.row_x[part] + 1), rho_t * ~log.ends_x[part])
        _add_products(
            linear_fk, x, Rows(np.column_stack([log.reward_x(k, part) for k in range(len(questions))])), rho_t
        )
    # Scaled first, so that the features' units do not decide which directions count as spanned.
    length_f = np.sqrt(np.where(square_ff.diagonal() > 0, square_ff.diagonal(), 1))
    strength_u, turn_fu = np.linalg.eigh(square_ff / np.outer(length_f, length_f))
    is_spanned_u = strength_u > 1e-11 * strength_u[-1]
    whiten_uf = (turn_fu[:, is_spanned_u] / np.sqrt(count * strength_u[is_spanned_u])).T / length_f
    bases = []
    for question, linear_f in zip(questions, linear_fk.T, strict=True):
        a_uf, b_u = whiten_uf @ (own_ff - question.discount * next_ff), whiten_uf @ linear_f
        bases.append(_basis(coder, a_uf.T @ a_uf, b_u @ a_uf, float(b_u @ b_u)))
    return bases
