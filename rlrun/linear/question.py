"""The learners of one question: one for each repetition and setting."""

import math

import numpy as np
from scipy.linalg import lstsq

from rlrun.core.types import Array, State
from rlrun.linear.algebra import LANES
from rlrun.linear.basis import Basis
from rlrun.linear.kernel import Kind, kernel_for
from rlrun.linear.layout import AREA, ERROR, Transitions, aligned_zeros, rows_of
from rlrun.linear.program import Program
from rlrun.linear.shortcuts import can_rotate

_RANK_TOLERANCE, _LARGEST_FOR_SVD = 1e-10, 25
"""Above this size LAPACK's SVD changes method, and can fail to converge on the singular matrices that tiles give."""


def _least_norm(a_rguu: Array, b_rgu: Array) -> Array:
    if b_rgu.shape[-1] <= _LARGEST_FOR_SVD:
        return np.asarray((np.linalg.pinv(a_rguu, rtol=_RANK_TOLERANCE) * b_rgu[:, :, None]).sum(axis=-1))
    solved_rgu = np.empty_like(b_rgu)
    for one in np.ndindex(b_rgu.shape[:2]):
        solved_rgu[one] = lstsq(a_rguu[one], b_rgu[one], _RANK_TOLERANCE, check_finite=False, lapack_driver="gelsy")[0]
    return solved_rgu


class Question:
    def __init__(
        self, program: Program, parameters_pg: Array, runs: int, basis: Basis, initial_f: Array, in_episodes: bool
    ) -> None:
        self._basis = basis
        self._in_episodes = in_episodes
        self._least_squares = bool(program.outer)
        self._kernel = kernel_for(Kind(program, basis.size, basis.scoring, basis.listed))
        self.settings = parameters_pg.shape[1]
        self.blocks = self._live_blocks = math.ceil(self.settings / LANES)
        padded_pg = parameters_pg[:, np.minimum(np.arange(self.blocks * LANES), self.settings - 1)]
        self._parameters_qpl = np.ascontiguousarray(padded_pg.reshape(-1, self.blocks, LANES).swapaxes(0, 1))
        self._rows = rows_of(program, basis.size)
        height = max(span.stop for span in self._rows.values())
        self._memory_rqwl = aligned_zeros((runs, self.blocks, height, LANES))
        self._held_r = np.zeros(runs, np.int64)
        """The ticks for which each repetition's error has held, and which are not in its area yet."""
        self._lane_g = np.arange(self.blocks * LANES)
        """Where each setting is. The blocks after the live ones hold only those that are retired."""
        self._is_retired_g = self._lane_g >= self.settings
        self._nan_is_final = can_rotate(program) and not program.outer
        self.adopt(np.tile(initial_f, (runs, 1)))

    def advance(self, path_rt: Array, transitions: Transitions, runs: slice, blocks: slice) -> None:
        """Only a single repetition, with no scoring, can be shared out by blocks."""

        def own(values_r: Array) -> Array:
            return values_r if len(values_r) == 1 else values_r[runs]

        table_xy, moves_x5, features_rsn, columns_sn = transitions
        self._kernel(
            path_rt[runs],
            self._held_r[runs],
            table_xy,
            moves_x5,
            own(features_rsn),
            columns_sn,
            own(self._basis.error_ry),
            self._parameters_qpl[: self._live_blocks][blocks],
            self._memory_rqwl[runs, blocks],
        )

    def _read(self, rows: slice) -> Array:
        """Shaped (r, g, rows)."""
        values = self._memory_rqwl[:, :, rows].swapaxes(2, 3)
        return np.ascontiguousarray(values.reshape(len(values), -1, values.shape[-1])[:, self._lane_g[: self.settings]])

    def _write(self, rows: slice, values_rgu: Array) -> None:
        runs, blocks = self._memory_rqwl.shape[:2]
        setting_g = np.minimum(np.argsort(self._lane_g), values_rgu.shape[1] - 1)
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
        solved_rgu = np.where(finite_rg1, _least_norm(np.where(finite_rg1[..., None], a_rguu, 0), b_rgu), np.nan)
        return np.where(np.asarray(a_rguu.any(axis=(2, 3)))[..., None], solved_rgu, weights_rgu)

    def scalar(self, name: str) -> Array:
        """Shaped (r, g)."""
        return self._read(self._rows[name])[..., 0]

    def errors(self) -> Array:
        """The error now, shaped (r, g)."""
        return self._basis.error_of(self._weights())

    def weights(self, settings: slice) -> Array:
        """Of the original features, shaped (r, g, f)."""
        each_gru = self._weights()[:, settings].swapaxes(0, 1)
        return np.stack([self._basis.outward(own_ru) + self._untouched_rf for own_ru in each_gru], axis=1)

    def adopt(self, weights_rf: Array) -> None:
        weights_ru = self._basis.inward(weights_rf)
        self._untouched_rf = weights_rf - self._basis.outward(weights_ru)
        self._set_weights(weights_ru[:, None])

    def close_segment(self, length: int) -> Array:
        """The error summed over the `length` ticks since the last call, shaped (r, g)."""
        if self._basis.scoring == "none":
            weights_rgu = self._weights()
            # Until the next solution, predictions are made with this one.
            self._write(self._rows["w"], weights_rgu)
            return self._basis.error_of(weights_rgu) * length
        memory_rqwl = self._memory_rqwl
        area_rql = memory_rqwl[:, :, AREA] + memory_rqwl[:, :, ERROR] * self._held_r[:, None, None]
        memory_rqwl[:, :, AREA], self._held_r[:] = 0, 0
        if self._least_squares:
            stale_rql = memory_rqwl[:, :, ERROR].copy()
            self._set_weights(self._weights())
            # The last episode's error is that of the new solution.
            area_rql += memory_rqwl[:, :, ERROR] - stale_rql if self._in_episodes else 0
        return np.asarray(area_rql.reshape(len(area_rql), -1)[:, self._lane_g[: self.settings]])

    def retire_overflowed(self, in_every_run: bool) -> None:
        """A rule that only adds to w never recovers from NaN, and one such repetition settles every mean."""
        if not self._nan_is_final or self._live_blocks < 2:
            return
        is_lost_l = (np.all if in_every_run else np.any)(np.isnan(self._memory_rqwl[:, :, ERROR]), axis=0).ravel()
        self.retire(is_lost_l[self._lane_g].nonzero()[0])

    def retire(self, place_g: Array) -> None:
        """These settings need no more steps. They leave once that frees enough blocks."""
        self._is_retired_g[place_g] = True
        is_retired_l = self._is_retired_g[np.argsort(self._lane_g)]
        if (needed := math.ceil((~is_retired_l).sum() / LANES)) <= 0.98 * self._live_blocks:
            order = np.argsort(is_retired_l, kind="stable")
            for lanes in (*self._memory_rqwl, self._parameters_qpl):
                lanes[:] = np.concatenate(lanes, axis=1)[:, order].reshape(-1, self.blocks, LANES).swapaxes(0, 1)
            self._lane_g, self._live_blocks = np.argsort(order)[self._lane_g], needed

    @property
    def _axes_rfu(self) -> Array:
        return self._basis.axes.outward_rfu if self._basis.axes else np.zeros((1, 0, 0))

    def state(self, step: int) -> State:
        # The basis goes too: another machine's linear algebra may turn it another way.
        return {
            "memory": self._read(slice(None)),
            "since": step - self._held_r,
            "untouched": self._untouched_rf,
            "axes": self._axes_rfu,
        }

    def has_basis_of(self, state: State) -> bool:
        return state["axes"].shape[1:] == self._axes_rfu.shape[1:] and bool((state["axes"] == self._axes_rfu).all())

    def restore(self, state: State, step: int) -> None:
        self._write(slice(None), state["memory"])
        self._held_r[:], self._untouched_rf = step - state["since"], state["untouched"]
