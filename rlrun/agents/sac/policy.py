"""A trained policy, from a checkpoint. It needs neither its env nor PyTorch."""

from typing import Any

import numpy as np

from rlrun.agents.sac.inputs import Inputs
from rlrun.agents.sac.player import Player
from rlrun.config.run import RunConfig
from rlrun.config.sac import Sac
from rlrun.core.seeding import stream
from rlrun.core.types import State
from rlrun.envs.spaces import ActionCodec, ObservationCodec, rebuild_space


class SacPolicy:
    def __init__(self, config: RunConfig, state: State) -> None:
        assert isinstance(config.agent, Sac)
        self.observations = ObservationCodec(rebuild_space(state["observation_space"]))
        self.actions = ActionCodec(rebuild_space(state["action_space"]))
        inputs = Inputs(config.agent, self.observations.is_real)
        inputs.restore(state["inputs"])
        self.player = Player(config.agent, self.actions.discrete, inputs, state["learner"]["actor"])
        self._deterministic = config.eval.deterministic
        self._rng = stream(config.seed, "loaded policy")
        self.reset()

    def reset(self) -> None:
        self._state = self.player.blank_state()
        self._action = np.zeros((1, self.actions.size), np.float32)

    def act(self, observation: Any, reward: float = 0.0, deterministic: bool | None = None) -> Any:
        greedy = self._deterministic if deterministic is None else deterministic
        input_ni = self.player.inputs.join(
            self.observations.encode(observation)[None], self._action, np.array([reward], np.float32)
        )
        noise_na = None if greedy else self.player.noise(self._rng, self.actions.size)
        self._action, self._state = self.player.act(input_ni, self._state, noise_na)
        return self.actions.decode(self._action[0])
