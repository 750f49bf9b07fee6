"""What a learner sees of a team's env."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.types import Array, Rng, State
from rlrun.envs.pictures import Plane, find_pictures
from rlrun.envs.spaces import Part, Space, describe_space, parts_of, rebuild_space
from rlrun.teams.envs.agents import Actions, Mask, plain_name

LARGEST_STATE = 16_384
"""A state with more numbers is a picture of the whole world, which a dense layer would learn little from."""
SMALLEST_GRID = 3
_LARGEST_VECTOR = 4096
_SPACES = ("observation_spaces", "action_spaces")


def label_of(part: Part) -> str:
    return f"{list(part.path)} {part.shape}"


def grids_in(space: Space, beneath: list[Space] | None = None) -> dict[int, Plane]:
    """Small ones count only if there is no other."""
    return find_pictures(space, True, beneath=beneath) or find_pictures(space, True, SMALLEST_GRID, beneath)


@dataclass(frozen=True)
class Team:
    """Agents may differ. Arrays hold a row for each, padded with zeros to the longest."""

    names: list[Any]
    observation_spaces: list[Space]
    action_spaces: list[Space]
    observed_mask: bool = True
    given_mask: bool = False
    """Legal actions also come from outside the observation."""
    awaits_mask: bool = False
    """They will if the env ever offers them."""
    state_size: int = 0
    """Of the env's `state()`, if that is read."""
    state_parts: list[str] = field(default_factory=list)
    """Their names, in the order in which they are flattened."""
    grids: dict[str, list[int]] | None = None
    """The rows' and columns' axes of each part that convolutions can read, by `label_of`. None goes by the spaces."""
    pictures: list[str] = field(default_factory=list)
    """Those of them that are plainly pictures."""
    literal: bool = False
    """As in an env's config."""
    takes_turns: bool = False
    """One agent moves at each step. For the others no time passes: nothing is discounted, and memory stands still."""

    def planes(self, plain: bool = False) -> dict[int, Plane]:
        """Of the first agent's grids, or only its plain pictures, by their place among its observation's parts."""
        space = self.observation_spaces[0]
        if self.grids is None:
            return find_pictures(space) if plain else grids_in(space)
        wanted = self.pictures if plain else self.grids
        labels = enumerate(map(label_of, parts_of(space)))
        return {place: (self.grids[label][0], self.grids[label][1]) for place, label in labels if label in wanted}

    @cached_property
    def plain_names(self) -> list[Hashable]:
        return [plain_name(name) for name in self.names]

    @cached_property
    def actions(self) -> list[Actions]:
        return [Actions(space, name, self.literal) for name, space in zip(self.names, self.action_spaces, strict=True)]

    @cached_property
    def masks(self) -> list[Mask]:
        pairs = zip(self.observation_spaces, self.actions, strict=True)
        return [Mask(space, actions, self.observed_mask) for space, actions in pairs]

    @cached_property
    def observation_size(self) -> int:
        return max(map(spaces.flatdim, self.observation_spaces))

    @cached_property
    def observation_type(self) -> type:
        """Large ones keep their own precision. Others are float64 until they are standardised."""
        types = {part.space.dtype for space in self.observation_spaces for part in parts_of(space)}
        if types == {np.dtype(np.uint8)}:
            return np.uint8
        is_narrow = all(np.can_cast(dtype, np.float32) for dtype in types if dtype)
        return np.float32 if self.literal or (is_narrow and self.observation_size > _LARGEST_VECTOR) else np.float64

    @cached_property
    def float_type(self) -> type:
        return np.float64 if self.observation_type is np.float64 else np.float32

    @cached_property
    def action_width(self) -> int:
        return max(actions.width for actions in self.actions)

    @cached_property
    def action_type(self) -> type:
        return np.float64 if any(actions.is_continuous for actions in self.actions) else np.int64

    @cached_property
    def flag_count(self) -> int:
        """The length of the longest mask that an agent could have."""
        return max(mask.width for mask in self.masks)

    @cached_property
    def mask_width(self) -> int:
        """0 if no agent can have a mask."""
        return self.flag_count if self.is_masked or self.awaits_mask else 0

    @property
    def is_masked(self) -> bool:
        return self.given_mask or any(mask.columns for mask in self.masks)

    @property
    def is_plainly_discrete(self) -> bool:
        return all(isinstance(space, spaces.Discrete) for space in self.action_spaces)

    def only(self, places: list[int]) -> "Team":
        by_agent: State = {key: [getattr(self, key)[place] for place in places] for key in ("names", *_SPACES)}
        return replace(self, **by_agent)

    def observation_of(self, place: int, row_o: Array) -> Any:
        """As the env gave it."""
        space = self.observation_spaces[place]
        return spaces.unflatten(space, row_o[: spaces.flatdim(space)].copy())

    def describe(self) -> State:
        state = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "awaits_mask"}
        return state | {"names": self.plain_names} | {key: list(map(describe_space, state[key])) for key in _SPACES}

    @staticmethod
    def rebuild(state: State) -> "Team":
        rebuilt: State = {key: list(map(rebuild_space, state[key])) for key in _SPACES}
        rebuilt["names"] = list(map(plain_name, state["names"]))
        return Team(**state | rebuilt)


class TeamObservation:
    """What copies of an env show their agents."""

    def __init__(self, team: Team, copies: int, dtype: type) -> None:
        self.team, shape = team, (copies, len(team.names))
        self.observation_eno: Array = np.zeros((*shape, team.observation_size), dtype)
        self.legal_enl = np.ones((*shape, team.mask_width), bool)
        self.state_es: Array = np.zeros((copies, team.state_size), np.float32 if team.literal else np.float64)
        self.alive_en: Array = np.zeros(shape, bool)
        """Who acts next."""
        self.sighted_en = np.ones_like(self.alive_en)
        """Who was given an observation."""

    @property
    def deciding_en(self) -> Array:
        """Who acts next on an observation. One without any is waiting for its turn."""
        return np.asarray(self.alive_en & self.sighted_en)

    def blank_actions(self) -> Array:
        return np.zeros((*self.alive_en.shape, self.team.action_width), self.team.action_type)

    def random_actions(self, rng: Rng) -> Array:
        action_end = self.blank_actions()
        for place, actions in enumerate(self.team.actions):
            action_end[:, place, : actions.width] = actions.random(rng, self.legal_enl[:, place])
        return action_end


class TeamEnv(TeamObservation, ABC):
    """Copies of an env that step together. Results are left in arrays, which the next call overwrites.

    A copy with nobody alive stands still until `begin`.
    """

    frames_per_second = 8.0

    def __init__(self, team: Team, copies: int, dtype: type) -> None:
        super().__init__(team, copies, dtype)
        self.reward_en = np.zeros(self.alive_en.shape)
        self.truncated_en = np.zeros_like(self.alive_en)
        """Who was just stopped by a time limit, and so still has a future worth estimating."""
        self.offered: set[str] = set()
        """The keys that have appeared in `info`, as in `InfoReader`."""

    @abstractmethod
    def begin(self, copies: Array, episodes: Array) -> None:
        """Start these numbered episodes in these copies. An episode's number fixes its seed."""

    @abstractmethod
    def step(self, action_end: Array) -> None:
        """Each agent's row is as `Actions` describes."""

    @abstractmethod
    def render(self, copy: int) -> Array: ...

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...

    def tallies(self) -> dict[str, Array]:
        """Figures besides the return, for each copy's episode so far."""
        return {}

    def close(self) -> None:
        pass
