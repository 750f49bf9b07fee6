"""Learning a task from walks through it."""

import hashlib
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.seeding import stream
from rlrun.core.types import Array, State
from rlrun.linear.basis import Basis
from rlrun.linear.layout import DENSE, Transitions, moves_of, table_of
from rlrun.linear.program import Program
from rlrun.linear.question import Question
from rlrun.linear.shortcuts import can_rotate, can_skip_idle_steps
from rlrun.linear.source import DataSource, Size, Work, refuse_other_shape, shares
from rlrun.linear.tasks.chains import Sparse
from rlrun.linear.tasks.task import Task
from rlrun.linear.tasks.value_error import never_overlap, plain_basis, separate_basis, span_of, turned_basis
from rlrun.linear.tasks.walks import Walks

_SMALL_TABLE = 2**14
"""Up to this many states times features, turning costs nothing, and may drop features that a question never sees."""


def _stays_sparse(task: Task, program: Program) -> bool:
    if task.draw_features or program.outer or not never_overlap(task.features_sf):
        return False
    return not can_rotate(program) or np.prod(task.features_sf.shape) > _SMALL_TABLE


def size_of(task: Task, program: Program, runs: int) -> Size:
    (states, features), questions = task.features_sf.shape, len(task.target_ksa)
    dense = 0 if _stays_sparse(task, program) else 8 * (questions + 4) * (states + features) * features
    per_run = 8 * questions * states + 8192 + dense * bool(task.draw_features)
    return Size(questions, features, dense + runs * per_run + 112 * questions * len(task.outcomes.state_x))


class TaskSource(DataSource):
    def __init__(
        self, config: RunConfig, task: Task, recorded_t: Array | None, program: Program, parameters_pg: Array
    ) -> None:
        assert config.runs
        self.task = task
        self._program = program
        self._runs = config.runs
        in_episodes = config.episodes is not None
        self._features = [task.features_sf]
        if draw := task.draw_features:
            streams = [stream(config.seed, "features", run) for run in range(config.runs)]
            self._features = [sparse.csr_array(draw(rng)) for rng in streams]
        self._walks = Walks(task, recorded_t, config.seed, config.runs, in_episodes)
        initial_f = np.zeros(task.features_sf.shape[1]) if task.initial_weights_f is None else task.initial_weights_f
        outcomes, self.questions, self._transitions = task.outcomes, [], []
        for number, active_s in enumerate(task.active_ks):
            active_x, gamma_x = active_s[outcomes.state_x], outcomes.discount_xk[:, number]
            matters_x = active_x | (gamma_x > 0) | (not can_skip_idle_steps(program))
            basis, features_rsn, columns_sn = self._basis_for(number, matters_x)
            reward_x = outcomes.rewards_xk[:, number]
            table_xy = table_of(reward_x, gamma_x, task.pi_x(number), task.mu_x, active_x, task.xi)
            ticks = not in_episodes, outcomes.ends_x & in_episodes
            moves_x5 = moves_of(outcomes.state_x, outcomes.next_state_x, matters_x, *ticks)
            self._transitions.append(Transitions(table_xy, moves_x5, features_rsn, columns_sn))
            self.questions.append(Question(program, parameters_pg, config.runs, basis, initial_f, in_episodes))

    def _basis_for(self, question: int, matters_x: Array) -> tuple[Basis, Array, Array]:
        """And the features in it, as `Transitions` holds them."""
        task, features_sf = self.task, self.task.features_sf
        goal = task.weighting_ks[question], task.values_ks[question]
        if _stays_sparse(task, self._program):
            columns_s1 = np.zeros((features_sf.shape[0], 1), np.int64)
            columns_s1[np.diff(features_sf.indptr) > 0, 0] = features_sf.indices
            return separate_basis(features_sf, *goal), features_sf.sum(axis=1).reshape(1, -1, 1), columns_s1
        features_rsf = np.array([one.toarray() for one in self._features])
        if not can_rotate(self._program):
            return plain_basis(features_rsf, *goal), features_rsf, DENSE
        seen_s = np.union1d(task.outcomes.state_x[matters_x], task.outcomes.next_state_x[matters_x])
        basis = turned_basis(features_rsf, seen_s, *goal, unitless=bool(self._program.outer))
        assert basis.axes
        return basis, features_rsf @ basis.axes.outward_rfu, DENSE

    def _learn(self, path_rt: Array, runs: slice, blocks: slice) -> None:
        for question, transitions in zip(self.questions, self._transitions, strict=True):
            question.advance(path_rt, transitions, runs, blocks)

    def work_items(self, start: int, stop: int, threads: int) -> Iterator[Work]:
        for path_rt in self._walks.pieces(start, stop):
            yield [partial(self._learn, path_rt, runs, slice(None)) for runs in shares(self._runs, threads)]

    def _values(self, weights_rkf: Array) -> Array:
        """Shaped (k, s, r)."""
        pairs = list(zip(self._features, np.split(weights_rkf, len(self._features)), strict=True))
        questions = range(len(self.questions))
        return np.array([np.hstack([features_sf @ own[:, k].T for features_sf, own in pairs]) for k in questions])

    @cached_property
    def _spans(self) -> list[list[Sparse]]:
        """For each question, and each draw of the features."""
        return [[span_of(one_sf, weighting_s) for one_sf in self._features] for weighting_s in self.task.weighting_ks]

    def projected_error(self, weights_rkf: Array) -> Array:
        """‖Π(r + γP v − v)‖ under the weighting, for one-step returns, averaged over questions."""
        errors_kr = []
        for number, values_sr in enumerate(self._values(weights_rkf)):
            rewards_s, moves_sz = self.task.bellman[number]
            root_s1 = np.sqrt(self.task.weighting_ks[number])[:, None]
            residual_sr = root_s1 * (rewards_s[:, None] + moves_sz @ values_sr - values_sr)
            draws = zip(self._spans[number], np.split(residual_sr, len(self._features), axis=1), strict=True)
            errors_kr.append(np.linalg.norm(np.hstack([span_su.T @ own_sr for span_su, own_sr in draws]), axis=0))
        return np.asarray(np.mean(errors_kr, axis=0))

    def predictions(self, weights_rkf: Array) -> dict[str, Array]:
        task = self.task
        return {
            "learned_values": self._values(weights_rkf).mean(axis=-1),
            "true_values": task.values_ks,
            "active": task.active_ks,
            "map_shape": np.array(task.map_shape or (), np.int64),
            "map_starts_at_top": np.array(task.map_starts_at_top),
        }

    def state(self) -> State:
        return self._walks.state() | {"features": self._features_digest}

    @cached_property
    def _features_digest(self) -> str:
        digest = hashlib.sha256()
        for features_sf in self._features:
            for part in (features_sf.shape, *sparse.find(features_sf)):
                digest.update(np.asarray(part, float).tobytes())
        return digest.hexdigest()

    def take_weights(self, weights_rkf: Array, state: State) -> Array:
        refuse_other_shape(weights_rkf, (self._runs, len(self.questions), self.task.features_sf.shape[1]))
        if state["features"] not in (None, self._features_digest):
            raise InputError(
                "The checkpoint's weights are for other features. Use its run's features and states, "
                "and its seed if the task draws its features."
            )
        return weights_rkf

    def restore(self, state: State) -> None:
        self._walks.restore(state)
