"""The learners of one question: one for each run and setting."""

import math

import numpy as np

from rlrun.core.types import Array, State
from rlrun.families.prediction.algebra import LANES
from rlrun.families.prediction.basis import plain_basis, turned_basis
from rlrun.families.prediction.kernel import kernel_for
from rlrun.families.prediction.layout import AREA, COLUMNS, ERROR, layout_of
from rlrun.families.prediction.program import Program
from rlrun.families.prediction.shortcuts import can_rotate, can_skip_idle_steps
from rlrun.families.prediction.tasks.task import Task
from rlrun.families.prediction.tasks.walks import Walks


def _aligned_zeros(shape: tuple[int, ...]) -> Array:
    """On a cache line, so that no SIMD load straddles two."""
    spare = np.zeros(math.prod(shape) + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)


def _tables(task: Task, question: int, walks: Walks) -> tuple[Array, Array]:
    """For each possible transition: its `COLUMNS`; and its two states and whether it matters."""
    where = walks.state_x, walks.action_x, walks.next_state_x
    pi_x, mu_x = task.target_ksa[question][where[:2]], task.behavior_sa[where[:2]]
    active_x, gamma_x = task.active_ks[question][walks.state_x], task.discount_ksaz[question][where]
    columns = {
        "reward": task.rewards_ksaz[question][where],
        "gamma_next": gamma_x,
        "pi": pi_x,
        "mu": mu_x,
        "rho": pi_x / mu_x,
        "continues": gamma_x > 0,
        "active": active_x,
        "xi_zero": task.xi[0],
        "xi_max": task.xi[1],
    }
    # The extra row of zeros is the step before the first.
    table_xy = np.zeros((len(pi_x) + 1, len(COLUMNS)))
    for place, name in enumerate(COLUMNS):
        table_xy[:-1, place] = columns[name]
    return table_xy, np.stack([walks.state_x, walks.next_state_x, active_x | (gamma_x > 0)], axis=1)


class Question:
    def __init__(
        self, program: Program, parameters_pg: Array, task: Task, question: int, walks: Walks, features_rsf: Array
    ) -> None:
        self._table_xy, self._moves_x3 = _tables(task, question, walks)
        self._moves_x3[:, 2] |= not can_skip_idle_steps(program)
        self._least_squares, goal = bool(program.outer), (task.weighting_ks[question], task.values_ks[question])
        if can_rotate(program):
            seen_s = np.unique(self._moves_x3[self._moves_x3[:, 2] > 0, :2])
            basis = turned_basis(features_rsf, seen_s, *goal, unitless=self._least_squares)
        else:
            basis = plain_basis(features_rsf, *goal)
        runs, _, size = basis.axes_rfu.shape
        self._basis, self._features_rsu, self._error_ry = basis, features_rsf @ basis.axes_rfu, basis.error_ry
        self._kernel = kernel_for(program, size)

        self._settings = parameters_pg.shape[1]
        blocks, layout = math.ceil(self._settings / LANES), layout_of(program, size)
        padded_pg = parameters_pg[:, np.minimum(np.arange(blocks * LANES), self._settings - 1)]
        self._parameters_qpl = np.ascontiguousarray(padded_pg.reshape(len(padded_pg), blocks, LANES).swapaxes(0, 1))
        self._rows, self._memory_rqwl = layout.rows, _aligned_zeros((runs, blocks, layout.height, LANES))
        self._since_r = np.zeros(runs, np.int64)

        initial_f = np.zeros(features_rsf.shape[-1]) if task.initial_weights_f is None else task.initial_weights_f
        initial_ru = initial_f @ basis.inverse_rfu
        self._untouched_rf = initial_f - np.einsum("rfu,ru->rf", basis.axes_rfu, initial_ru)
        self._set_weights(initial_ru[:, None])

    def advance(self, runs: slice, path_rt: Array, start: int) -> None:
        self._kernel(
            path_rt[runs],
            start,
            self._since_r[runs],
            self._table_xy,
            self._moves_x3,
            self._features_rsu[runs],
            self._error_ry[runs],
            self._parameters_qpl,
            self._memory_rqwl[runs],
        )

    def _read(self, rows: slice) -> Array:
        """Shaped (r, g, rows)."""
        values = self._memory_rqwl[:, :, rows].swapaxes(2, 3)
        return np.ascontiguousarray(values.reshape(len(values), -1, values.shape[-1])[:, : self._settings])

    def _write(self, rows: slice, values_rgu: Array) -> None:
        runs, blocks = self._memory_rqwl.shape[:2]
        setting_g = np.minimum(np.arange(blocks * LANES), values_rgu.shape[1] - 1)
        self._memory_rqwl[:, :, rows] = values_rgu[:, setting_g].reshape(runs, blocks, LANES, -1).swapaxes(2, 3)

    def _set_weights(self, weights_rgu: Array) -> None:
        self._write(self._rows["w"], weights_rgu)
        self._write(slice(ERROR, ERROR + 1), self._basis.error_of(weights_rgu)[..., None])

    def _weights(self) -> Array:
        weights_rgu = self._read(self._rows["w"])
        if not self._least_squares:
            return weights_rgu
        a_rguu, b_rgu = (self._read(self._rows["A"]).reshape(*weights_rgu.shape, -1), self._read(self._rows["b"]))
        # While A is singular, the solution of least norm. Before any data, the initial weights.
        finite_rg1 = np.asarray(np.isfinite(a_rguu).all(axis=(2, 3)))[..., None]
        inverse_rguu = np.linalg.pinv(np.where(finite_rg1[..., None], a_rguu, 0), rtol=1e-10)
        solved_rgu = np.where(finite_rg1, (inverse_rguu * b_rgu[:, :, None]).sum(axis=-1), np.nan)
        return np.where(np.asarray(a_rguu.any(axis=(2, 3)))[..., None], solved_rgu, weights_rgu)

    def errors(self) -> Array:
        """The RMSVE now, shaped (r, g)."""
        return self._basis.error_of(self._weights())

    def weights(self, setting: int) -> Array:
        """Of the original features, shaped (r, f)."""
        learned_rf = np.einsum("rfu,ru->rf", self._basis.axes_rfu, self._weights()[:, setting])
        return np.asarray(learned_rf + self._untouched_rf)

    def adopt(self, weights_rf: Array) -> None:
        weights_ru = np.einsum("rfu,rf->ru", self._basis.inverse_rfu, weights_rf)
        self._untouched_rf = weights_rf - np.einsum("rfu,ru->rf", self._basis.axes_rfu, weights_ru)
        self._set_weights(weights_ru[:, None])

    def close_segment(self, step: int) -> Array:
        """The error summed over the steps since the last call, shaped (r, g)."""
        memory_rqwl = self._memory_rqwl
        area_rql = memory_rqwl[:, :, AREA] + memory_rqwl[:, :, ERROR] * (step - self._since_r)[:, None, None]
        memory_rqwl[:, :, AREA], self._since_r[:] = 0, step
        if self._least_squares:
            self._set_weights(self._weights())
        return np.asarray(area_rql.reshape(len(area_rql), -1)[:, : self._settings])

    def state(self) -> State:
        # The basis goes too: another machine's linear algebra may turn it another way.
        return {
            "memory": self._read(slice(None)),
            "since": self._since_r,
            "untouched": self._untouched_rf,
            "axes": self._basis.axes_rfu,
        }

    def has_basis_of(self, state: State) -> bool:
        return np.array_equal(state["axes"], self._basis.axes_rfu)

    def restore(self, state: State) -> None:
        self._write(slice(None), state["memory"])
        self._since_r[:], self._untouched_rf = state["since"], state["untouched"]
