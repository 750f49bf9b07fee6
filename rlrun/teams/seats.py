"""Where the agents of an env sit in the team that a policy was trained with, which may have had more or fewer."""

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.types import Array
from rlrun.envs.spaces import parts_of
from rlrun.teams.config import TeamAgent
from rlrun.teams.envs.base import Team, TeamObservation
from rlrun.teams.envs.naming import refuse_other_spaces
from rlrun.teams.roster import Roster


def _fitting(trained: Team, candidates: list[int], team: Team, place: int) -> list[int]:
    """Those that observed and acted as this agent does."""
    found, errors = [], []
    for candidate in candidates:
        try:
            refuse_other_spaces(trained, candidate, team, place)
        except InputError as error:
            errors.append(error)
        else:
            found.append(candidate)
    if not found:
        raise errors[0]
    spaces = trained.observation_spaces[found[0]], team.observation_spaces[place]
    before, now = ([part.path for part in parts_of(space)] for space in spaces)
    if before != now:
        raise InputError(f"{team.names[place]}'s observation has its parts in the order {now}, but had {before}.")
    return found


class Seats:
    """The trained team is repeated in as many layers as the agents at `places` need."""

    def __init__(self, agent: TeamAgent, trained: Roster, team: Team, places: list[int]) -> None:
        self._trained = trained.team
        self.places = places
        known = trained.team.plain_names
        groups = trained.for_team(team).groups
        taken = np.array([name in team.plain_names for name in known], int)
        seats = []
        for place in places:
            name = team.plain_names[place]
            group = next(group for group, members in groups.items() if place in members)
            if name not in known and not agent.is_anonymous:
                raise InputError(
                    f"The env has the agent {name}, but the networks know only {known}, each by its name. To play "
                    "with others, train with agent.control=shared agent.agent_id=false."
                )
            if agent.control == "central" and len(groups[group]) < len(trained.groups[group]):
                raise InputError(
                    f"One network reads all {len(trained.groups[group])} agents of {group}, and the env has "
                    f"{len(groups[group])}. To play with fewer, train with agent.control=shared."
                )
            kin = [known.index(name)] if name in known else trained.groups[group]
            if not (kin := [one for one in kin if one in trained.learners]):
                raise InputError(f"The run never learned to play {name}: agent.fixed gave it to another player.")
            seat = min(_fitting(trained.team, kin, team, place), key=taken.__getitem__)
            seats.append((0 if name in known else taken[seat], seat))
            taken[seat] += name not in known
        self.layer_p, self.seat_p = np.array(seats, int).reshape(-1, 2).T
        self.layers = int(self.layer_p.max(initial=0)) + 1
        # A network for a whole group reads even those that it does not play.
        seen = [place for place, name in enumerate(team.plain_names) if name in known and place not in places]
        onlookers = seen if agent.control == "central" else []
        self._sources = [*places, *onlookers]
        self._targets = (
            [*self.layer_p, *[0] * len(onlookers)],
            [*self.seat_p, *(known.index(team.plain_names[place]) for place in onlookers)],
        )

    def seated(self, sight: TeamObservation, copies: int) -> TeamObservation:
        """Of the first copies, with each layer as a copy of its own."""
        seated = TeamObservation(self._trained, copies * self.layers, sight.observation_eno.dtype.type)
        flags = self._trained.flag_count if sight.legal_enl.shape[-1] else 0
        seated.legal_enl = np.ones((*seated.alive_en.shape, flags), bool)
        for name in ("observation_eno", "legal_enl", "alive_en", "sighted_en"):
            source, target = (np.atleast_3d(getattr(one, name)) for one in (sight, seated))
            width = min(source.shape[-1], target.shape[-1])
            by_layer = target.reshape(copies, self.layers, *target.shape[1:])
            by_layer[:, *self._targets, :width] = source[:copies, self._sources, :width]
        return seated

    def unseated(self, values: Array) -> Array:
        """From the axes (copy and layer, seat, …) to (copy, each of `places`, …)."""
        by_layer = values.reshape(len(values) // self.layers, self.layers, *values.shape[1:])
        return np.asarray(by_layer[:, self.layer_p, self.seat_p])
