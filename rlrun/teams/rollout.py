"""A group's latest steps in a batch of envs."""

import numpy as np

from rlrun.core.types import Array, State
from rlrun.teams.distribution import ActionLayout
from rlrun.teams.network import Sequences


class RolloutBuffer:
    def __init__(self, length: int, first: Sequences, actions: ActionLayout, team_size: int) -> None:
        """`first` is one step of each copy, for its shapes."""

        def like(values: Array) -> Array:
            return np.zeros((length, *values.shape), values.dtype)

        self.observation_teno, self.legal_tenl, self.joint_tej = (like(values[:, 0]) for values in first[:3])
        self.memory_tenm = like(first.memory_bnm)
        """Before the step."""
        shape = self.observation_teno.shape[:3]
        self.action_tend = np.zeros((*shape, actions.shape[0]), actions.dtype)
        self.parameter_tendk = np.zeros((*shape, *actions.shape), np.float32)
        self.alive_ten = np.zeros(shape, np.float32)
        """1 if the agent acted on an observation."""
        self.joined_ten = np.zeros(shape, bool)
        """It has done so by now in this episode."""
        self.sighted_ten = np.zeros((*shape[:2], team_size), bool)
        """Who had an observation, in the whole team."""
        self.begins_te = np.zeros(shape[:2], bool)
        """The step is an episode's first."""
        self.value_ten = np.zeros(shape)
        self.reward_ten = np.zeros(shape)
        self.continues_ten = np.zeros(shape, np.float32)
        """1 if the agent is still there in the next row, and so keeps its memory."""
        self.cut_value_ten = np.zeros(shape)
        """The value of the last observation where a time limit cut the episode, else 0."""
        self.filled = 0

    @property
    def is_full(self) -> bool:
        return self.filled == len(self.alive_ten)

    def clear(self) -> None:
        self.filled = 0
        self.begins_te[:] = False

    def _arrays(self) -> dict[str, Array]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray) and value.size}

    def state(self) -> State:
        return {name: values[: self.filled] for name, values in self._arrays().items()}

    def restore(self, state: State) -> None:
        self.filled = len(state["alive_ten"])
        for name, values in self._arrays().items():
            values[: self.filled] = state[name]
