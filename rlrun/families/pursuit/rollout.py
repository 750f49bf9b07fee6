"""The latest steps of a batch of team envs."""

import numpy as np

from rlrun.core.types import Array, State


class RolloutBuffer:
    def __init__(self, length: int, observation_eno: Array, actions: int) -> None:
        shape = (length, *observation_eno.shape[:2])
        self.observation_teno = np.zeros((length, *observation_eno.shape), observation_eno.dtype)
        self.action_ten = np.zeros(shape, np.int32)
        self.alive_ten = np.zeros(shape, np.float32)
        self.logit_tena = np.zeros((*shape, actions), np.float32)
        self.value_ten = np.zeros(shape, np.float32)
        self.reward_ten = np.zeros(shape, np.float32)
        self.goes_on_ten = np.zeros(shape, np.float32)
        """1 if the agent's next row continues this episode."""
        self.cut_value_ten = np.zeros(shape, np.float32)
        """The value of the last observation where a time limit cut the episode, else 0."""
        self.filled = 0

    @property
    def is_full(self) -> bool:
        return self.filled == len(self.action_ten)

    def _arrays(self) -> dict[str, Array]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def state(self) -> State:
        return {name: values[: self.filled] for name, values in self._arrays().items()}

    def restore(self, state: State) -> None:
        self.filled = len(state["action_ten"])
        for name, values in self._arrays().items():
            values[: self.filled] = state[name]
