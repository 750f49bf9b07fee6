"""Who plays each agent in each copy of an env, where the run does not."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rlrun.config.schema import RANDOM, names_function
from rlrun.core.types import Array, Rng, State
from rlrun.teams.acting import Acting
from rlrun.teams.envs.base import Team, TeamObservation
from rlrun.teams.rivals.players import FunctionPlayer, Player, RandomPlayer
from rlrun.teams.rivals.stored import OtherRun, OtherRuns
from rlrun.teams.roster import Lineup, places_by_player
from rlrun.teams.squad import Squad


class RunPlayer(Acting):
    """It samples its actions, or takes the likeliest, as it does in its own evaluations."""

    def __init__(self, run: OtherRun, team: Team, places: list[int], copies: int) -> None:
        super().__init__(Squad.stored(run.agent, run.seed, run.squad), team, places, copies)
        self._deterministic = run.deterministic

    def act(self, sight: TeamObservation, plays_en: Array, action_end: Array, rng: Rng | None) -> None:
        super().act(sight, plays_en, action_end, None if self._deterministic else rng)


def new_player(runs: OtherRuns, team: Team, copies: int, name: str, places: list[int]) -> Player:
    if name == RANDOM:
        return RandomPlayer()
    return FunctionPlayer(name) if names_function(name) else RunPlayer(runs[name], team, places, copies)


class Cast:
    """Each episode has one of the lineups."""

    def __init__(self, lineups: list[Lineup], shape: tuple[int, ...], new: Callable[[str, list[int]], Player]) -> None:
        self._new = new
        self._places = places_by_player(lineups)
        self._player_ln = np.full((len(lineups), shape[1]), -1)
        for player_n, lineup in zip(self._player_ln, lineups, strict=True):
            player_n[list(lineup)] = [list(self._places).index(name) for name in lineup.values()]
        self._lineup_e = np.zeros(shape[0], np.int64)
        self.own_en = self._player_ln[self._lineup_e] < 0
        """The agents that are left to the run. It is kept up to date in place."""
        self.ever_own_n = np.asarray((self._player_ln < 0).any(axis=0))

    @cached_property
    def _players(self) -> list[Player]:
        """Made late, since on a resume the other runs come from the checkpoint."""
        return [self._new(name, places) for name, places in self._places.items()]

    def _seat(self, copies: Array | slice, lineups: Array) -> None:
        self._lineup_e[copies] = lineups
        self.own_en[:] = self._player_ln[self._lineup_e] < 0

    def begin(self, copies: Array, lineups: Array) -> None:
        self._seat(copies, lineups % len(self._player_ln))
        for player in self._players:
            player.begin(copies)

    def act(self, sight: TeamObservation, action_end: Array, rng: Rng) -> None:
        for number, player in enumerate(self._players):
            player.act(sight, self._player_ln[self._lineup_e] == number, action_end, rng)

    def state(self) -> State:
        return {"lineups": self._lineup_e, "players": [player.state() for player in self._players]}

    def restore(self, state: State | None) -> None:
        if state:
            self._seat(slice(None), state["lineups"])
            for player, stored in zip(self._players, state["players"], strict=True):
                player.restore(stored)
