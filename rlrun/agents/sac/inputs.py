"""What the networks are fed."""

import numpy as np

from rlrun.config.sac import RecurrentSac, Sac
from rlrun.core.stats import RunningMoments
from rlrun.core.types import Array, State

BLOCK = 20
"""Steps between updates of the scaling; one for each step would cost as much as acting."""


class Inputs:
    """Scales observations and rewards. Replay holds them raw, so old steps get today's scaling."""

    def __init__(self, config: Sac, is_real: Array) -> None:
        self.observation_size = len(is_real)
        self.with_reward = isinstance(config, RecurrentSac) and config.reward_input
        self._normalized = is_real & config.normalize_observations
        self._normalize_rewards = config.normalize_rewards
        self.limit = np.where(self._normalized, RunningMoments.CLIP, np.inf).astype(np.float32)
        # Each row is an observation, then a reward.
        self._moments = RunningMoments(self.observation_size + 1)
        self._pending = np.zeros((BLOCK, self.observation_size + 1))
        self._count = 0
        self._refresh()

    def update(self, observation: Array, reward: float) -> None:
        """Only training calls this: to evaluation the scaling is read-only."""
        self._pending[self._count, :-1], self._pending[self._count, -1] = observation, reward
        self._count = (self._count + 1) % BLOCK
        if self._count == 0:
            self._moments.add(self._pending.mean(axis=0), self._pending.var(axis=0), BLOCK)
            self._refresh()

    def _refresh(self) -> None:
        shift, scale = self._moments.shift_and_scale()
        self.shift = np.where(self._normalized, shift[:-1], 0)
        self.scale = np.where(self._normalized, scale[:-1], 1)
        size = float(np.sqrt(self._moments.variance[-1] + self._moments.mean[-1] ** 2))
        self.reward_scale = 1 / size if self._normalize_rewards and size > 0 else 1.0

    def join(self, observation: Array, previous_action: Array, previous_reward: Array) -> Array:
        """The encoder's input, for any leading axes."""
        scaled = (observation - self.shift) * self.scale
        parts = [np.minimum(np.maximum(scaled, -self.limit), self.limit), previous_action]
        if self.with_reward:
            parts.append(previous_reward[..., None] * self.reward_scale)
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def state(self) -> State:
        return {"moments": self._moments.state(), "pending": self._pending[: self._count]}

    def restore(self, state: State) -> None:
        self._moments.restore(state["moments"])
        self._count = len(state["pending"])
        self._pending[: self._count] = state["pending"]
        self._refresh()
