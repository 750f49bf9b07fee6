"""Who shares networks, who plays against whom, and who does not learn."""

from dataclasses import dataclass, replace
from functools import cached_property

from rlrun.config.groups import EnvConfig
from rlrun.config.schema import RANDOM
from rlrun.core.errors import InputError, suggest
from rlrun.core.types import State
from rlrun.teams.config import TeamAgent
from rlrun.teams.envs.base import Team
from rlrun.teams.groups import Groups, as_listed, as_one, by_name, find_groups, labels_of, stem
from rlrun.teams.rivals.sides import find_sides

Lineup = dict[int, str]
"""The players of the agents that the run does not play itself, by place."""


def places_by_player(lineups: list[Lineup]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for place, player in sorted({entry for lineup in lineups for entry in lineup.items()}):
        found.setdefault(player, []).append(place)
    return found


@dataclass(frozen=True)
class Roster:
    team: Team
    groups: Groups
    sides: Groups
    """There is one if there are no rivals."""
    fixed: dict[str, str]
    """As in `agent.fixed`."""

    @property
    def columns(self) -> Groups:
        """The returns that are reported apart."""
        parts = [one for one in (self.groups, self.sides) if len(one) > 1]
        return {f"return_{name}": places for one in parts for name, places in one.items()}

    def lineup(self, players: dict[str, str], key: str) -> Lineup:
        """`players` may name groups, sides and agents. The narrowest name wins."""
        known = {label: [place] for place, label in enumerate(labels_of(self.team))}
        known = by_name(self.team) | known | self.sides | self.groups
        for name in players.keys() - known.keys():
            raise InputError(f"{key}.{name}: the env has no such group, side or agent. {suggest(name, known)}")
        widest_first = sorted(players, key=lambda name: -len(known[name]))
        return {place: players[name] for name in widest_first for place in known[name]}

    @cached_property
    def fixed_lineup(self) -> Lineup:
        return self.lineup(self.fixed, "agent.fixed")

    @cached_property
    def learners(self) -> list[int]:
        return [place for place in range(len(self.team.names)) if place not in self.fixed_lineup]

    def learning(self, parts: Groups) -> Groups:
        """Those that have a learner."""
        return {name: places for name, places in parts.items() if set(places) - self.fixed_lineup.keys()}

    def each_side_against(self, others: Lineup) -> list[Lineup]:
        """A lineup for each side that learns, in which the run plays that side alone."""
        everyone = self.fixed_lineup | others
        return [
            {place: player for place, player in everyone.items() if place not in side or place in self.fixed_lineup}
            for side in self.learning(self.sides).values()
        ]

    def evaluation_lineups(self, opponents: dict[str, str] | None) -> list[Lineup]:
        """Episodes take them in turn. `opponents` is `eval.opponents`."""
        if opponents is None:
            return self.each_side_against(dict.fromkeys(self.learners, RANDOM))
        others = self.lineup(opponents, "eval.opponents")
        if set(self.learners) - others.keys():
            return [self.fixed_lineup | others]
        if len(self.learning(self.sides)) < 2:
            raise InputError("eval.opponents names every agent that learns, and so leaves the run none to play.")
        return self.each_side_against(others)

    def for_team(self, team: Team) -> "Roster":
        """With more or fewer agents. A newcomer joins those whose names it shares, or else has a side of its own."""
        groups, ungrouped = _spread(self.groups, self.team, team)
        if ungrouped:
            raise InputError(
                f"The env has the agent {next(iter(ungrouped))}, whose name does not tell which of the groups "
                f"{', '.join(self.groups)} it is in. Keep the agents {labels_of(self.team)}, or train anew."
            )
        sides, loners = _spread(self.sides, self.team, team)
        return replace(self, team=team, groups=groups, sides=sides | loners)

    def state(self) -> State:
        parts = {"groups": self.groups, "sides": self.sides}
        return {"team": self.team.describe()} | {key: list(map(list, one.items())) for key, one in parts.items()}

    @staticmethod
    def stored(agent: TeamAgent, state: State) -> "Roster":
        return Roster(Team.rebuild(state["team"]), dict(state["groups"]), dict(state["sides"]), agent.fixed)


def _spread(parts: Groups, trained: Team, team: Team) -> tuple[Groups, Groups]:
    """The parts in `team`, and one for each of its agents that has no clear place in them."""
    known = labels_of(trained)
    owners = {known[place]: name for name, places in parts.items() for place in places}
    spread: Groups = {name: [] for name in parts}
    left: Groups = {}
    for place, label in enumerate(labels_of(team)):
        kin = [label] if label in owners else [other for other in known if stem(other) == stem(label)] or known
        if len(names := {owners[other] for other in kin}) == 1:
            spread[names.pop()].append(place)
        else:
            left[label] = [place]
    return {name: places for name, places in spread.items() if places}, left


def find_roster(agent: TeamAgent, env: EnvConfig, team: Team) -> Roster:
    groups = find_groups(agent.groups, team)
    if agent.sides == "auto":
        sides = find_sides(env, by_name(team) if agent.groups is None else groups, team)
    else:
        sides = as_one(team) if agent.sides is None else as_listed(agent.sides, team, "agent.sides")
    if agent.mixes_values and agent.groups == "auto":
        groups = sides if len(sides) > 1 or len(groups) > 1 else groups
    for name in groups.keys() & sides.keys():
        if groups[name] != sides[name]:
            raise InputError(f"The group {name} and the side {name} have different agents. Rename one of them.")
    return Roster(team, groups, sides, agent.fixed)
