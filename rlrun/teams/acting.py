"""Playing with a team's policies, outside training."""

import numpy as np

from rlrun.core.types import Array, Rng, State
from rlrun.teams.envs.base import TeamObservation
from rlrun.teams.model import Model


class Acting:
    """It keeps the policies' memory, for some copies of an env."""

    def __init__(self, models: list[Model], copies: int) -> None:
        self._models = models
        self.memories = [np.zeros((copies, *model.networks.policy.memory_shape), np.float32) for model in models]
        self._acted_en: Array | bool = True

    def begin(self) -> None:
        self.memories = list(map(np.zeros_like, self.memories))

    def act(self, sight: TeamObservation, rng: Rng | None) -> Array:
        """Drawn with the generator, or the likeliest if there is none. An agent that is absent forgets."""
        action_end, stayed_en = sight.blank_actions(), sight.alive_en & self._acted_en
        self._acted_en = sight.alive_en.copy()
        for number, model in enumerate(self._models):
            places = model.inputs.places
            parameter_endk, memory_enm = model.decide(sight, model.kept(self.memories[number], stayed_en[:, places]))
            self.memories[number] = model.kept(memory_enm, sight.alive_en[:, places])
            own_end = model.networks.actions.choose(parameter_endk, rng)
            action_end[:, places, : own_end.shape[-1]] = own_end
        return action_end

    def traced(self, sight: TeamObservation) -> dict[str, Array]:
        """Any memory, shaped (copies, agents, memory). Under central control, each agent has its group's."""
        memory_enm = np.zeros((*sight.alive_en.shape, self.memories[0].shape[-1]), np.float32)
        for model, own_enm in zip(self._models, self.memories, strict=True):
            memory_enm[:, model.inputs.places] = own_enm
        return {"states": memory_enm} if memory_enm.size else {}

    def state(self) -> State:
        return {"memories": self.memories, "acted": self._acted_en}

    def restore(self, state: State) -> None:
        self.memories = state.get("memories", self.memories)
        self._acted_en = state.get("acted", True)
