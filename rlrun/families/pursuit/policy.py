"""A trained team, from a checkpoint."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.seeding import stream
from rlrun.core.types import State
from rlrun.envs.spaces import ObservationCodec
from rlrun.families.pursuit.config import TeamAgent
from rlrun.families.pursuit.distribution import choose
from rlrun.families.pursuit.envs.base import Team
from rlrun.families.pursuit.model import Model


class TeamPolicy:
    def __init__(self, config: RunConfig, state: State) -> None:
        assert isinstance(config.agent, TeamAgent)
        self.team = Team.rebuild(state["team"])
        self.model = Model(config.agent, self.team, config.seed)
        self.model.restore(state["model"])
        self._places = {name: place for place, name in enumerate(self.team.names)}
        self._codecs = [ObservationCodec(space) for space in self.team.observation_spaces]
        self._deterministic = config.eval.deterministic
        self._rng = stream(config.seed, "loaded policy")

    def reset(self) -> None:
        """The team has no memory."""

    def act(self, observation: Any, reward: Any = 0.0, deterministic: bool | None = None) -> dict[str, int]:
        """An action for each agent that has an observation."""
        if not isinstance(observation, Mapping) or not observation.keys() <= self._places.keys():
            raise ValueError(f"The observation should be a dict by agent. This team is {self.team.names}.")
        places = {name: self._places[name] for name in observation}
        observation_no = np.zeros((len(self._places), self.team.observation_size), np.float32)
        for name, place in places.items():
            observation_no[place, : self._codecs[place].size] = self._codecs[place].encode(observation[name])
        greedy = self._deterministic if deterministic is None else deterministic
        action_n = choose(self.model(observation_no[None])[0], None if greedy else self._rng)[0]
        return {name: int(action_n[place] + self.team.action_spaces[place].start) for name, place in places.items()}
