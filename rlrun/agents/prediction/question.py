"""The learners of one question: one for each run and setting.

Axes: r run, n setting, s state, e transition, o original feature, f feature in the basis; the rest as in `kernel`.
"""

import math

import numpy as np

from rlrun.agents.prediction.algebra import LANES
from rlrun.agents.prediction.basis import find_basis
from rlrun.agents.prediction.kernel import kernel_for
from rlrun.agents.prediction.layout import AREA, COLUMNS, ERROR, layout_of
from rlrun.agents.prediction.rules import RULES
from rlrun.core.types import Array, State
from rlrun.envs.prediction.task import Task
from rlrun.envs.prediction.walks import Walks


def _aligned_zeros(shape: tuple[int, ...]) -> Array:
    """On a cache line, so that no SIMD load straddles two."""
    spare = np.zeros(math.prod(shape) + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)


def _tables(task: Task, question: int, walks: Walks) -> tuple[Array, Array]:
    """For each possible transition: its `COLUMNS`; and its two states and whether it matters."""
    where = walks.state_e, walks.action_e, walks.next_state_e
    pi_e, mu_e = task.target_ksa[question][where[:2]], task.behavior_sa[where[:2]]
    active_e, gamma_e = task.active_ks[question][walks.state_e], task.discount_ksaz[question][where]
    columns = {
        "reward": task.rewards_ksaz[question][where],
        "gamma_next": gamma_e,
        "pi": pi_e,
        "mu": mu_e,
        "rho": pi_e / mu_e,
        "continues": gamma_e > 0,
        "active": active_e,
        "xi_zero": task.xi[0],
        "xi_max": task.xi[1],
    }
    # The extra row of zeros is the step before the first.
    table_ec = np.zeros((len(pi_e) + 1, len(COLUMNS)))
    for place, name in enumerate(COLUMNS):
        table_ec[:-1, place] = columns[name]
    # An inactive step moves no weight, and if γ′ = 0 the next step forgets its traces: it can be skipped.
    return table_ec, np.stack([walks.state_e, walks.next_state_e, active_e | (gamma_e > 0)], axis=1)


class Question:
    def __init__(
        self, rule: str, parameters_pn: Array, task: Task, question: int, walks: Walks, features_rso: Array
    ) -> None:
        self._table_ec, self._moves_e3 = _tables(task, question, walks)
        seen_s = np.unique(self._moves_e3[self._moves_e3[:, 2] > 0, :2])
        basis = find_basis(features_rso, seen_s, task.weighting_ks[question], task.values_ks[question])
        runs, _, size = basis.axes_rof.shape
        self._basis, self._features_rsf = basis, features_rso @ basis.axes_rof
        self._error_rc = np.ascontiguousarray(np.column_stack([basis.floor_r, basis.scale_rf, basis.offset_rf]))
        self._least_squares, self._kernel = RULES[rule].least_squares, kernel_for(rule, size)

        self._settings = parameters_pn.shape[1]
        blocks, layout = math.ceil(self._settings / LANES), layout_of(rule, size)
        padded_pn = np.pad(parameters_pn, ((0, 0), (0, blocks * LANES - self._settings)), mode="edge")
        self._parameters_bpl = np.ascontiguousarray(padded_pn.reshape(-1, blocks, LANES).swapaxes(0, 1))
        self._rows, self._memory_rbml = layout.rows, _aligned_zeros((runs, blocks, layout.height, LANES))
        self._since_r = np.zeros(runs, np.int64)

        initial_o = np.zeros(features_rso.shape[-1]) if task.initial_weights_f is None else task.initial_weights_f
        initial_rf = initial_o @ basis.axes_rof
        self._untouched_ro = initial_o - np.einsum("rof,rf->ro", basis.axes_rof, initial_rf)
        self._set_weights(initial_rf[:, None])

    def advance(self, runs: slice, path_rt: Array, start: int) -> None:
        self._kernel(
            path_rt[runs],
            start,
            self._since_r[runs],
            self._table_ec,
            self._moves_e3,
            self._features_rsf[runs],
            self._error_rc[runs],
            self._parameters_bpl,
            self._memory_rbml[runs],
        )

    def _read(self, rows: slice) -> Array:
        """Shaped (r, n, rows)."""
        values = self._memory_rbml[:, :, rows].swapaxes(2, 3)
        return np.ascontiguousarray(values.reshape(len(values), -1, values.shape[-1])[:, : self._settings])

    def _write(self, rows: slice, values_rnf: Array) -> None:
        runs, blocks = self._memory_rbml.shape[:2]
        setting_n = np.minimum(np.arange(blocks * LANES), values_rnf.shape[1] - 1)
        self._memory_rbml[:, :, rows] = values_rnf[:, setting_n].reshape(runs, blocks, LANES, -1).swapaxes(2, 3)

    def _error_of(self, weights_rnf: Array) -> Array:
        miss_rnf = weights_rnf * self._basis.scale_rf[:, None] - self._basis.offset_rf[:, None]
        return np.asarray(np.sqrt(np.square(miss_rnf).sum(axis=-1) + self._basis.floor_r[:, None]))

    def _set_weights(self, weights_rnf: Array) -> None:
        self._write(self._rows["w"], weights_rnf)
        self._write(slice(ERROR, ERROR + 1), self._error_of(weights_rnf)[..., None])

    def _weights(self) -> Array:
        weights_rnf = self._read(self._rows["w"])
        if not self._least_squares:
            return weights_rnf
        a_rnff, b_rnf = (self._read(self._rows["A"]).reshape(*weights_rnf.shape, -1), self._read(self._rows["b"]))
        # While A is singular, the solution of least norm. Before any data, the initial weights.
        finite_rn1 = np.asarray(np.isfinite(a_rnff).all(axis=(2, 3)))[..., None]
        inverse_rnff = np.linalg.pinv(np.where(finite_rn1[..., None], a_rnff, 0), rtol=1e-10)
        solved_rnf = np.where(finite_rn1, (inverse_rnff * b_rnf[:, :, None]).sum(axis=-1), np.nan)
        return np.where(np.asarray(a_rnff.any(axis=(2, 3)))[..., None], solved_rnf, weights_rnf)

    def errors(self) -> Array:
        """The RMSVE now, shaped (r, n)."""
        return self._error_of(self._weights())

    def weights(self, setting: int) -> Array:
        """Of the original features, shaped (r, o)."""
        learned_ro = np.einsum("rof,rf->ro", self._basis.axes_rof, self._weights()[:, setting])
        return np.asarray(learned_ro + self._untouched_ro)

    def adopt(self, weights_ro: Array) -> None:
        weights_rf = np.einsum("rof,ro->rf", self._basis.axes_rof, weights_ro)
        self._untouched_ro = weights_ro - np.einsum("rof,rf->ro", self._basis.axes_rof, weights_rf)
        self._set_weights(weights_rf[:, None])

    def close_segment(self, step: int) -> Array:
        """The error summed over the steps since the last call, shaped (r, n)."""
        memory_rbml = self._memory_rbml
        area_rbl = memory_rbml[:, :, AREA] + memory_rbml[:, :, ERROR] * (step - self._since_r)[:, None, None]
        memory_rbml[:, :, AREA], self._since_r[:] = 0, step
        if self._least_squares:
            self._set_weights(self._weights())
        return np.asarray(area_rbl.reshape(len(area_rbl), -1)[:, : self._settings])

    def state(self) -> State:
        # The basis goes too: another machine's linear algebra may turn it another way.
        return {
            "memory": self._read(slice(None)),
            "since": self._since_r,
            "untouched": self._untouched_ro,
            "axes": self._basis.axes_rof,
        }

    def has_basis_of(self, state: State) -> bool:
        return np.array_equal(state["axes"], self._basis.axes_rof)

    def restore(self, state: State) -> None:
        self._write(slice(None), state["memory"])
        self._since_r[:], self._untouched_ro = state["since"], state["untouched"]
