"""Each player against each other, from every side."""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import stdtrit

from rlrun.config.run import RunConfig
from rlrun.core import plotting
from rlrun.core.errors import InputError
from rlrun.core.stats import mean_and_stderr
from rlrun.core.types import Array
from rlrun.envs.info import InfoWatch
from rlrun.experience.matches import Evaluation
from rlrun.teams.evaluation import ENVS_AT_ONCE, Fixture, TeamMatch
from rlrun.teams.rivals.stored import OtherRuns
from rlrun.teams.roster import Lineup, Roster

Row = dict[str, Any]
BOTH = "all"
"""The side of a row that averages a player's sides."""
COLUMNS = ["player", "opponent", "side", "episodes", "return", "stderr", "low", "high", "wins", "draws", "losses"]


class Tournament:
    """`names` are the players' in the table. Every pair plays the same episodes."""

    def __init__(self, config: RunConfig, roster: Roster, runs: OtherRuns, names: dict[str, str]) -> None:
        self._config = config
        self._roster = roster
        self._runs = runs
        self._names = names
        self._played: dict[frozenset[tuple[int, str]], Array] = {}

    def _can_play(self, lineup: Lineup) -> bool:
        """A run cannot, where `agent.fixed` kept it from learning."""
        for player in set(lineup.values()) & self._runs.keys():
            learners = self._runs[player].roster.for_team(self._roster.team).learners
            if any(place not in learners for place, name in lineup.items() if name == player):
                return False
        return True

    def pairings(self, players: list[str]) -> dict[tuple[str, str], dict[str, Lineup]]:
        """For a player and its opponent, the lineup in which the player has each side."""
        everyone = range(len(self._roster.team.names))
        found = {}
        for player, opponent in permutations(players, 2):
            lineups = {
                side: {place: player if place in places else opponent for place in everyone}
                for side, places in self._roster.sides.items()
            }
            if lineups := {side: lineup for side, lineup in lineups.items() if self._can_play(lineup)}:
                found[player, opponent] = lineups
        if not found:
            raise InputError("None of these can meet: under agent.fixed, they all learned the same side.")
        return found

    def _returns(self, lineup: Lineup) -> Array:
        """Shaped (sides, episodes)."""
        key = frozenset(lineup.items())
        if key not in self._played:
            open_match = partial(TeamMatch, self._config, Fixture(self._roster, self._runs, None, [lineup]))
            with closing(Evaluation(self._config, open_match, ENVS_AT_ONCE, InfoWatch())) as evaluation:
                episodes = evaluation.episodes()
            self._played[key] = np.array([[one[column] for one in episodes] for column in self._roster.columns])
        return self._played[key]

    def _has_winners(self) -> bool:
        """Only where one side's gain is the others' loss do their returns say who won."""
        total_r = np.concatenate([return_sr.sum(axis=0) for return_sr in self._played.values()])
        is_zero_sum = np.ptp(total_r) <= 1e-6 * max(np.abs(one).max() for one in self._played.values())
        return bool(is_zero_sum)

    def rows(self, pairings: dict[tuple[str, str], dict[str, Lineup]]) -> Iterator[Row]:
        sides = list(self._roster.sides)
        returns = {pair: {side: self._returns(one) for side, one in own.items()} for pair, own in pairings.items()}
        has_winners = self._has_winners()
        for (player, opponent), by_side in returns.items():
            named = {"player": self._names[player], "opponent": self._names[opponent]}
            own_sr = np.array([return_sr[sides.index(side)] for side, return_sr in by_side.items()])
            best_other_sr = np.array([np.delete(one, sides.index(side), 0).max(0) for side, one in by_side.items()])
            parts = {side: slice(number, number + 1) for number, side in enumerate(by_side)}
            for side, part in (parts | ({BOTH: slice(None)} if len(by_side) > 1 else {})).items():
                tally = _tally(own_sr[part] - best_other_sr[part]) if has_winners else {}
                yield named | {"side": side} | _interval(own_sr[part]) | tally


def _interval(return_sr: Array) -> Row:
    """Student's, of 95%. The sides share each episode's seed, so they are averaged first."""
    return_r = return_sr.mean(axis=0)
    return_r = return_r[~np.isnan(return_r)]
    mean, stderr = map(float, mean_and_stderr(return_r)) if len(return_r) else (math.nan, math.nan)
    reach = stderr * float(stdtrit(len(return_r) - 1, 0.975))
    return {"episodes": return_sr.size, "return": mean, "stderr": stderr, "low": mean - reach, "high": mean + reach}


def _tally(lead_sr: Array) -> Row:
    return {"wins": int((lead_sr > 0).sum()), "draws": int((lead_sr == 0).sum()), "losses": int((lead_sr < 0).sum())}


def draw(rows: list[Row]) -> Figure:
    """A panel for each side."""
    players = list(dict.fromkeys(row[key] for row in rows for key in ("player", "opponent")))
    sides = list(dict.fromkeys(row["side"] for row in rows))
    size = 1 + 0.9 * len(players)
    figure = plotting.new_figure(2 + size * len(sides), size + 1.2)
    panels = figure.subplots(1, len(sides), sharey=True, squeeze=False)[0]
    for axes, side in zip(panels, sides, strict=True):
        return_pp = np.full((len(players), len(players)), np.nan)
        for row in (row for row in rows if row["side"] == side):
            at = players.index(row["player"]), players.index(row["opponent"])
            return_pp[at] = row["return"]
            axes.text(*at[::-1], f"{row['return']:.3g}\n± {row['high'] - row['return']:.2g}", ha="center", va="center")
        axes.imshow(return_pp, cmap="RdBu", alpha=0.5)
        axes.set_xticks(range(len(players)), players, rotation=30, ha="right")
        axes.set_yticks(range(len(players)), players)
        axes.set(title="Mean of its sides" if side == BOTH else f"As {side}", xlabel="Opponent")
        axes.grid(visible=False)
    panels[0].set_ylabel("Player")
    plotting.set_title(figure, "The player's mean return, with its 95% interval")
    return figure
