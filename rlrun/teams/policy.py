"""A trained team, from a checkpoint. It does not need its env."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.config.schema import names_function
from rlrun.core.errors import InputError
from rlrun.core.seeding import stream
from rlrun.core.types import Array, State
from rlrun.envs.spaces import ObservationCodec
from rlrun.teams.acting import Acting
from rlrun.teams.config import TeamAgent
from rlrun.teams.envs.agents import plain_name
from rlrun.teams.envs.base import Team, TeamObservation
from rlrun.teams.envs.config import GymTeamEnv
from rlrun.teams.envs.world_state import flat_state, state_parts
from rlrun.teams.groups import labels_of, stem
from rlrun.teams.mixing.table import joint_values
from rlrun.teams.rivals.cast import Cast, new_player
from rlrun.teams.rivals.stored import OtherRuns
from rlrun.teams.squad import Squad

_ONLY_COPY = np.zeros(1, np.int64)


class TeamPolicy:
    """It takes and gives dicts by agent, or for `env=gym_team` tuples."""

    def __init__(self, config: RunConfig, state: State) -> None:
        assert isinstance(config.agent, TeamAgent)
        self.squad = Squad.stored(config.agent, config.seed, state)
        self._runs = OtherRuns(config.agent.user_code)
        self._runs.restore(state["other_runs"])
        self._as_tuples = isinstance(config.env, GymTeamEnv)
        self._insists_on_mask = getattr(config.env, "action_mask", None) is True
        self._deterministic = config.eval.deterministic
        self._rng = stream(config.seed, "loaded policy")
        self._seat(self.squad.roster.team)

    def _seat(self, team: Team) -> None:
        roster = self.squad.roster.for_team(team)
        self._acting = Acting(self.squad, team, roster.learners, 1)
        # Importing a function would run it, and the caller has it anyway.
        others = {place: name for place, name in roster.fixed_lineup.items() if not names_function(name)}
        self._cast = Cast([others], (1, len(team.names)), partial(new_player, self._runs, team, 1))
        self._left_out = roster.fixed_lineup.keys() - others.keys()
        self.team = team
        self._places = {name: place for place, name in enumerate(team.names)}
        self._codecs = [ObservationCodec(space) for space in team.observation_spaces]

    def _welcome(self, names: list[Hashable]) -> None:
        """A newcomer observes and acts as those do whose name it shares."""
        known = list(map(stem, labels_of(self.team)))
        stems = map(stem, labels_of(replace(self.team, names=names)))
        kin = [known.index(one) if one in known else None for one in stems]
        if None in kin or not self.squad.agent.is_anonymous:
            cure = "To play with others, train with agent.control=shared agent.agent_id=false." * (None not in kin)
            raise ValueError(
                f"The observation should be a dict by agent. This team is {self.team.names}. {cure}".strip()
            )
        remembered = self.state
        grown = self.team.only([*range(len(known)), *(place for place in kin if place is not None)])
        self._seat(replace(grown, names=[*self.team.names, *names]))
        self.state = self.state | remembered

    def reset(self) -> None:
        self._acting.begin(_ONLY_COPY)
        self._cast.begin(_ONLY_COPY, _ONLY_COPY)

    @property
    def state(self) -> dict[Hashable, Array]:
        """The cell's state of each agent, or under central control of each group. Each is empty if there is no cell."""
        return {name: row.copy() for name, row in self._rows(self._acting.memories).items()}

    @state.setter
    def state(self, values: Any) -> None:
        memories = list(map(np.zeros_like, self._acting.memories))
        rows = self._rows(memories)
        given = (
            {plain_name(name): np.asarray(row) for name, row in values.items()} if isinstance(values, Mapping) else {}
        )
        shapes = {name: row.shape for name, row in rows.items()}
        if {name: row.shape for name, row in given.items()} != shapes:
            raise ValueError(f"policy.state is a dict of arrays with the shapes {shapes}.")
        for name, row in rows.items():
            row[:] = given[name]
        self._acting.restore({"memories": memories})

    def _rows(self, memories: list[Array]) -> dict[Hashable, Array]:
        by_group = dict(zip(self.squad.models, memories, strict=True))
        if self.squad.agent.control == "central":
            return {name: memory[0, 0] for name, memory in by_group.items()}
        seats, groups = self._acting.seats, self.squad.roster.groups
        return {
            self.team.names[place]: memory[layer, groups[name].index(seat)]
            for name, memory in by_group.items()
            for place, layer, seat in zip(seats.places, seats.layer_p, seats.seat_p, strict=True)
            if seat in groups[name]
        }

    def _by_place(self, what: str, values: Any) -> dict[int, Any]:
        if self._as_tuples and not isinstance(values, Mapping):
            count = len(self.squad.roster.team.names)
            if not hasattr(values, "__len__") or (len(values) != count and not self.squad.agent.is_anonymous):
                raise ValueError(f"The {what} should be a tuple with an entry for each of {count} agents.")
            values = {f"agent_{place}": value for place, value in enumerate(values)}
        if not isinstance(values, Mapping):
            raise ValueError(f"The {what} should be a dict by agent. This team is {self.team.names}.")
        if newcomers := [name for name in map(plain_name, values) if name not in self._places]:
            self._welcome(newcomers)
        return {self._places[plain_name(name)]: value for name, value in values.items()}

    def _see(self, observation: Any, mask: Any) -> tuple[TeamObservation, list[int]]:
        observations = self._by_place("observation", observation)
        masks = {} if mask is None else self._by_place("mask", mask)
        sight = TeamObservation(self.team, 1, self.team.float_type)
        for place, seen in observations.items():
            sight.observation_eno[0, place, : self._codecs[place].size] = self._codecs[place].encode(seen, np.float64)
            sight.alive_en[0, place] = True
        if self.team.mask_width or masks:
            self._mask(sight, masks, mask is not None)
        if self.team.takes_turns:
            # Those that wait keep their memory.
            sight.sighted_en, sight.alive_en = sight.alive_en, sight.sighted_en
        return sight, list(observations)

    def act(self, observation: Any, reward: Any = 0.0, deterministic: bool | None = None, mask: Any = None) -> Any:
        """An action for each agent that has an observation. `mask` gives each one's legal actions."""
        sight, places = self._see(observation, mask)
        greedy = self._deterministic if deterministic is None else deterministic
        action_end = sight.blank_actions()
        self._acting.act(sight, self._cast.own_en, action_end, None if greedy else self._rng)
        self._cast.act(sight, action_end, self._rng)
        actions = [None if i in self._left_out else self.team.actions[i].decode(action_end[0, i]) for i in places]
        if not isinstance(observation, Mapping):
            return tuple(actions)
        return {name: action for name, action in zip(observation, actions, strict=True) if action is not None}

    def values(self, observation: Any, state: Any = None, mask: Any = None) -> dict[str, Array]:
        """vdn and qmix: each group's value of every joint action, with an axis for each agent.

        `state` is the env's `state()`, if the mixer learned with it. The memory is read, and does not move on.
        """
        if not self.squad.agent.mixes_values:
            raise InputError("Only vdn and qmix have a table of values.")
        sight = self._acting.seats.seated(self._see(observation, mask)[0], 1)
        if len(sight.alive_en) > 1:
            raise InputError(f"The mixer knows only the agents {self.squad.roster.team.names}.")
        if self.team.state_size:
            state_s = flat_state(state_parts(state), self.team.state_parts)
            if len(state_s) != self.team.state_size:
                raise InputError(f"The mixer needs state=env.state(), as {self.team.state_size} numbers.")
            sight.state_es[0] = state_s
        sight.sighted_en = sight.alive_en
        return {
            name: joint_values(model, model.one_step(sight, memory), sight.alive_en[0, model.inputs.places])
            for (name, model), memory in zip(self.squad.models.items(), self._acting.memories, strict=True)
        }

    def _mask(self, sight: TeamObservation, masks: dict[int, Any], is_given: bool) -> None:
        team, present = self.team, np.flatnonzero(sight.alive_en[0]).tolist()
        sight.legal_enl = np.ones((*sight.alive_en.shape, team.flag_count), bool)
        for place in present:
            own, given = team.masks[place], masks.get(place)
            is_needed = team.given_mask and own.width and not own.columns and (self._insists_on_mask or not is_given)
            if is_needed and given is None:
                raise InputError("This policy learned with the env's masks, so it needs act(observation, mask=...).")
            try:
                sight.legal_enl[0, place, : own.width] = own.legal(sight.observation_eno[0, place], given)
            except ValueError as error:
                raise InputError(f"The action mask of {team.names[place]} {error}.") from None
        # An env gives one that leaves a last observation, in which nothing need be legal.
        if present and not any(team.masks[place].allows_any(sight.legal_enl[0, place]) for place in present):
            raise InputError("The action masks allow no legal action.")
