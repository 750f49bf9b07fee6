"""What the trainer asks of a group that learns."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from rlrun.core.errors import warn
from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.teams.envs.base import TeamEnv
from rlrun.teams.model import Model


class Part(NamedTuple):
    """A group's part in training."""

    name: str
    model: Model[Any]
    sides: list[list[int]]
    """Its agents, by their places in the group, for each side that it has agents on."""
    own_en: Array
    """Which of the team's agents the learners play in each copy's episode. It is kept up to date in place."""
    is_self_play: bool


class Learner(ABC):
    def __init__(self, part: Part) -> None:
        self.name = part.name
        self.model = part.model
        self._places = part.model.inputs.places
        self._sides = part.sides
        self._own_en = part.own_en

    def _deciding(self, env: TeamEnv) -> Array:
        return np.asarray(env.deciding_en & self._own_en)[:, self._places]

    def _warn_of_fresh_start(self) -> None:
        if self.model.has_fresh_baseline:
            self.model.has_fresh_baseline = False
            warn("The checkpoint's baseline or mixer does not fit this agent and env, so only its policy is kept.")

    @property
    @abstractmethod
    def is_due(self) -> bool:
        """Whether to `learn` now."""

    @property
    @abstractmethod
    def has_stepped(self) -> bool: ...

    @abstractmethod
    def begin(self, copies: Array) -> None:
        """These start new episodes. The last may have been broken off."""

    @abstractmethod
    def act(self, env: TeamEnv, step: int, rng: Rng) -> Array:
        """For the group's agents."""

    @abstractmethod
    def observe(self, env: TeamEnv) -> None:
        """What the last actions led to."""

    @abstractmethod
    def learn(self, env: TeamEnv, lr_share: float, rng: Rng) -> Metrics:
        """The update's figures, or none if there was nothing to learn from."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...
