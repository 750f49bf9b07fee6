"""A trained team, from a checkpoint. It does not need its env."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.seeding import stream
from rlrun.core.types import Array, State
from rlrun.envs.spaces import ObservationCodec
from rlrun.teams.acting import Acting
from rlrun.teams.config import GymTeamEnv, TeamAgent
from rlrun.teams.envs.agents import plain_name
from rlrun.teams.envs.base import Team, TeamObservation
from rlrun.teams.model import models_for


class TeamPolicy:
    """It takes and gives dicts by agent, or for `env=gym_team` tuples."""

    def __init__(self, config: RunConfig, state: State) -> None:
        assert isinstance(config.agent, TeamAgent)
        self.team, groups = Team.rebuild(state["team"]), dict(state["groups"])
        self.models = models_for(config.agent, self.team, groups, config.seed)
        for model, stored in zip(self.models, state["models"], strict=True):
            model.restore(stored)
        self._acting, self._as_tuples = Acting(self.models, 1), isinstance(config.env, GymTeamEnv)
        self._places = {name: place for place, name in enumerate(self.team.names)}
        is_joint = config.agent.control == "central"
        # For each group, who has each row of its memory.
        self._owners = [[name] if is_joint else self.team.only(places).names for name, places in groups.items()]
        self._codecs = [ObservationCodec(space) for space in self.team.observation_spaces]
        self._insists_on_mask = getattr(config.env, "action_mask", None) is True
        self._deterministic = config.eval.deterministic
        self._rng = stream(config.seed, "loaded policy")

    def reset(self) -> None:
        self._acting.begin()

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
        pairs = zip(self._owners, memories, strict=True)
        return {name: row for owners, memory_1nm in pairs for name, row in zip(owners, memory_1nm[0], strict=True)}

    def _by_place(self, what: str, values: Any) -> dict[int, Any]:
        if self._as_tuples and not isinstance(values, Mapping):
            if not hasattr(values, "__len__") or len(values) != len(self._places):
                raise ValueError(f"The {what} should be a tuple with an entry for each of {len(self._places)} agents.")
            return dict(enumerate(values))
        if not isinstance(values, Mapping) or not set(map(plain_name, values)) <= self._places.keys():
            raise ValueError(f"The {what} should be a dict by agent. This team is {self.team.names}.")
        return {self._places[plain_name(name)]: value for name, value in values.items()}

    def act(self, observation: Any, reward: Any = 0.0, deterministic: bool | None = None, mask: Any = None) -> Any:
        """An action for each agent that has an observation. `mask` gives each one's legal actions."""
        observations = self._by_place("observation", observation)
        masks = {} if mask is None else self._by_place("mask", mask)
        sight = TeamObservation(self.team, 1, self.team.float_type)
        for place, seen in observations.items():
            sight.observation_eno[0, place, : self._codecs[place].size] = self._codecs[place].encode(seen, np.float64)
            sight.alive_en[0, place] = True
        if self.team.mask_width or masks:
            self._mask(sight, masks, mask is not None)
        greedy = self._deterministic if deterministic is None else deterministic
        action_nd = self._acting.act(sight, None if greedy else self._rng)[0]
        actions = [self.team.actions[place].decode(action_nd[place]) for place in observations]
        return dict(zip(observation, actions, strict=True)) if isinstance(observation, Mapping) else tuple(actions)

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
