"""Players that need no networks: a random one, and a user's function."""

from typing import Protocol

import numpy as np

from rlrun.core.errors import InputError, RunError, SettingError, explain_in_place
from rlrun.core.imports import import_object
from rlrun.core.seeding import global_generators_kept
from rlrun.core.types import Array, Rng, State
from rlrun.envs.building import takes
from rlrun.teams.envs.base import TeamObservation


class Player(Protocol):
    def begin(self, copies: Array) -> None:
        """These start new episodes."""
        return

    def act(self, sight: TeamObservation, plays_en: Array, action_end: Array, rng: Rng) -> None:
        """Writes the actions of the agents that it plays."""

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        return


class RandomPlayer(Player):
    """It draws evenly from the legal actions."""

    def act(self, sight: TeamObservation, plays_en: Array, action_end: Array, rng: Rng) -> None:
        np.copyto(action_end, sight.random_actions(rng), where=plays_en[..., None])


class FunctionPlayer(Player):
    def __init__(self, name: str) -> None:
        self._name = name
        self._function = import_object(name, "player")
        if not callable(self._function):
            raise InputError(f"The player {name} is not a function.")
        self._takes_mask = takes(self._function, "mask")

    def act(self, sight: TeamObservation, plays_en: Array, action_end: Array, rng: Rng) -> None:
        # Seeded, so that a function which draws from np.random or random repeats on a resume.
        with global_generators_kept(int(rng.integers(2**31))):
            for copy, place in np.argwhere(plays_en & sight.deciding_en).tolist():
                row = self._choice(sight, copy, place)
                action_end[copy, place, : len(row)] = row

    def _choice(self, sight: TeamObservation, copy: int, place: int) -> Array:
        team = sight.team
        actions, name = team.actions[place], team.names[place]
        legal_l = sight.legal_enl[copy, place, : team.masks[place].width]
        mask = {"mask": legal_l.astype(np.int8)} if self._takes_mask and len(legal_l) else {}
        try:
            action = self._function(team.observation_of(place, sight.observation_eno[copy, place]), **mask)
        except Exception as error:
            raise RunError(f"The player {self._name} failed for {name}. {explain_in_place(error)}") from error
        if not actions.holds(action):
            raise SettingError(
                f"The player {self._name} gave {name} the action {action!r}, not one in {actions.space}."
            )
        row = actions.encode(action)
        if not actions.is_legal(row, legal_l):
            raise SettingError(
                f"The player {self._name} gave {name} the action {action!r}, which its mask forbids. "
                "A function that has an argument called mask is given that."
            )
        return row
