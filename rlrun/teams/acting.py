"""Playing with a team's policies, outside training."""

import numpy as np

from rlrun.core.types import Array, Rng, State
from rlrun.teams.envs.base import Team, TeamObservation
from rlrun.teams.seats import Seats
from rlrun.teams.squad import Squad


class Acting:
    """For the agents at `places` in the first copies of an env. It keeps their memory."""

    def __init__(self, squad: Squad, team: Team, places: list[int], copies: int) -> None:
        self.seats = Seats(squad.agent, squad.roster, team, places)
        self.copies = copies
        self._models = list(squad.models.values())
        rows = copies * self.seats.layers
        self.memories = [np.zeros((rows, *model.networks.policy.memory_shape), np.float32) for model in self._models]
        self.policies: list[list[Array] | None] = [None] * len(self._models)
        """Earlier ones, to play in place of the models' own."""
        self._acted_en = np.ones((rows, len(squad.roster.team.names)), bool)

    def begin(self, copies: Array) -> None:
        for memory in self.memories:
            by_layer = memory.reshape(self.copies, self.seats.layers, *memory.shape[1:])
            by_layer[copies[copies < self.copies]] = 0

    def act(self, sight: TeamObservation, plays_en: Array, action_end: Array, rng: Rng | None) -> None:
        """Drawn with the generator, or the likeliest if there is none. An agent that is absent forgets."""
        seated = self.seats.seated(sight, self.copies)
        chosen = seated.blank_actions()
        stayed_en = seated.alive_en & self._acted_en
        self._acted_en = seated.alive_en
        for number, model in enumerate(self._models):
            places = model.inputs.places
            memory_enm = model.kept(self.memories[number], stayed_en[:, places])
            parameter_endk, memory_enm = model.decide(seated, memory_enm, self.policies[number])
            self.memories[number] = model.kept(memory_enm, seated.alive_en[:, places])
            own_end = model.networks.actions.choose(parameter_endk, rng)
            chosen[:, places, : own_end.shape[-1]] = own_end
        width = min(chosen.shape[-1], action_end.shape[-1])
        own = np.s_[: self.copies, self.seats.places]
        chosen_epd = self.seats.unseated(chosen)[..., :width]
        action_end[*own, :width] = np.where(plays_en[own][..., None], chosen_epd, action_end[*own, :width])

    def traced(self, plays_en: Array) -> dict[str, Array]:
        """Any memory, shaped (copies, agents, memory). Under central control, each agent has its group's."""
        size = self.memories[0].shape[-1]
        seated = np.zeros((*self._acted_en.shape, size), np.float32)
        for model, own_enm in zip(self._models, self.memories, strict=True):
            seated[:, model.inputs.places] = own_enm
        memory_enm = np.zeros((*plays_en.shape, size), np.float32)
        memory_enm[:, self.seats.places] = self.seats.unseated(seated)
        return {"states": memory_enm * plays_en[..., None]} if size else {}

    def state(self) -> State:
        return {"memories": self.memories, "acted": self._acted_en}

    def restore(self, state: State) -> None:
        self.memories = [memory.copy() for memory in state.get("memories", self.memories)]
        self._acted_en = np.ones_like(self._acted_en) & state.get("acted", True)
