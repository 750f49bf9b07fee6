"""What the critics need to know of a run's returns: how large they have been, and how its episodes have ended."""

import functools
import math

import numpy as np

from rlrun.core.types import Array, State

_HORIZONS, _LONGEST = 5, 10_000
LEAST_HORIZON, _USUAL_HORIZON, _MOST_HORIZON = 10, 100, 333


@functools.lru_cache(maxsize=4)
def _discounts(gamma: float, length: int) -> Array:
    return gamma ** np.arange(length)


class SeenReturns:
    """`largest` is the largest size of a discounted sum of rewards, from any step on, in the env's own units.

    A sum goes on past a time limit, into the next episode, just as a value does.
    """

    def __init__(self, gamma: float | None, copies: int) -> None:
        """With no `gamma`, the discount follows the episodes."""
        self._gamma = gamma
        if gamma is None:
            length = _HORIZONS * _MOST_HORIZON
        else:
            length = min(_LONGEST, math.ceil(_HORIZONS / (1 - gamma))) if gamma < 1 else _LONGEST
        # For each copy of the env: the sums that began 0, 1, 2 … steps ago.
        self._sums = np.zeros((copies, length))
        self._age_e = np.zeros(copies, np.int64)
        self.largest = 0.0
        self.any_terminated = False
        self.shortest_episode = math.inf
        self.longest_episode = 0
        """Unlike the shortest, it may still be running."""

    @property
    def gamma(self) -> float:
        if self._gamma is not None:
            return self._gamma
        # Past a time limit, values are guesses about steps that never come. But a fall must count while it is far off,
        # or the best policy is to sprint until it comes.
        least, most = (_USUAL_HORIZON, _MOST_HORIZON) if self.any_terminated else (LEAST_HORIZON, _USUAL_HORIZON)
        return 1 - 1 / min(max(self.longest_episode, least), most)

    @property
    def _discount_t(self) -> Array:
        return _discounts(self.gamma, self._sums.shape[1])

    def add(self, copy_c: Array, reward_c: Array, terminated_c: Array, is_over_c: Array) -> None:
        self._age_e[copy_c] += 1
        self.longest_episode = max(self.longest_episode, int(self._age_e.max()))
        for copy in copy_c[is_over_c]:
            self.shortest_episode = min(self.shortest_episode, float(self._age_e[copy]))
            self._age_e[copy] = 0
        sum_ct = np.multiply.outer(reward_c, self._discount_t)
        sum_ct[:, 1:] += self._sums[copy_c, :-1]
        self.largest = max(self.largest, float(np.abs(sum_ct).max()))
        if terminated_c.any():
            sum_ct[terminated_c] = 0
            self.any_terminated = True
        self._sums[copy_c] = sum_ct

    def allow_for(self, reward_c: Array, terminated_c: Array) -> None:
        """Rewards that no step has paid, but that one could pay for good unless it terminates."""
        reach_c = np.abs(reward_c) * np.where(terminated_c, 1.0, self._discount_t.sum())
        self.largest = max(self.largest, float(reach_c.max()))

    def state(self) -> State:
        return {
            "sums": self._sums.copy(),
            "ages": self._age_e.copy(),
            "largest": self.largest,
            "any_terminated": self.any_terminated,
            "shortest_episode": self.shortest_episode,
            "longest_episode": self.longest_episode,
        }

    def adopt(self, state: State) -> None:
        self.largest = state["largest"]
        self.any_terminated = state["any_terminated"]
        self.shortest_episode = state["shortest_episode"]
        self.longest_episode = state["longest_episode"]

    def restore(self, state: State) -> None:
        self.adopt(state)
        self._sums[:] = state["sums"]
        self._age_e[:] = state["ages"]
