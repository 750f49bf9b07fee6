"""What a learner sees of a team's env."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from rlrun.core.types import Array, State
from rlrun.envs.spaces import Space, describe_space, rebuild_space


@dataclass(frozen=True)
class Team:
    names: list[str]
    observation_spaces: list[Space]
    action_spaces: list["spaces.Discrete[np.int64]"]

    @property
    def observation_size(self) -> int:
        """Shorter observations are padded with zeros to this."""
        return max(map(spaces.flatdim, self.observation_spaces))

    @property
    def action_counts(self) -> Array:
        return np.array([space.n for space in self.action_spaces])

    def describe(self) -> State:
        return {
            "names": self.names,
            "observation_spaces": [describe_space(space) for space in self.observation_spaces],
            "actions": [[int(space.n), int(space.start)] for space in self.action_spaces],
        }

    @staticmethod
    def rebuild(state: State) -> "Team":
        actions = [spaces.Discrete(count, start=start) for count, start in state["actions"]]
        return Team(state["names"], [rebuild_space(space) for space in state["observation_spaces"]], actions)


class TeamEnv(ABC):
    """Copies of an env that step together. Results are left in arrays, which the next call overwrites."""

    frames_per_second = 8.0

    def __init__(self, team: Team, copies: int, dtype: type) -> None:
        self.team = team
        shape = copies, len(team.names)
        self.observation_eno: Array = np.zeros((*shape, team.observation_size), dtype)
        self.reward_en = np.zeros(shape)
        self.alive_en = np.zeros(shape, bool)
        """Who acts next. A copy with nobody alive stands still until `begin`."""
        self.truncated_en = np.zeros(shape, bool)
        """Who was just stopped by a time limit, and so still has a future worth estimating."""
        self.offered: set[str] = set()
        """The keys that have appeared in `info`, as in `InfoReader`."""

    @abstractmethod
    def begin(self, copies: Array, episodes: Array) -> None:
        """Start these numbered episodes in these copies. An episode's number fixes its seed."""

    @abstractmethod
    def step(self, action_en: Array) -> None: ...

    @abstractmethod
    def render(self, copy: int) -> Array: ...

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...

    def tallies(self) -> dict[str, Array]:
        """Figures besides the return, for each copy's episode so far."""
        return {}

    def close(self) -> None:  # noqa: B027
        pass
