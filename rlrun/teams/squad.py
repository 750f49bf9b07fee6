"""All of a run's models."""

from typing import Any

from rlrun.core.seeding import derive_seed, stream
from rlrun.core.types import State
from rlrun.teams.actor_critic import ActorCritic
from rlrun.teams.config import OnPolicyAgent, TeamAgent
from rlrun.teams.inputs import Inputs
from rlrun.teams.mixing.networks import ValueNetworks
from rlrun.teams.model import Model
from rlrun.teams.roster import Roster


class Squad:
    def __init__(self, agent: TeamAgent, seed: int, roster: Roster) -> None:
        self.agent = agent
        self.roster = roster
        self.models: dict[str, Model[Any]] = {}
        """Of the groups that learn."""
        networks: Any = ActorCritic if isinstance(agent, OnPolicyAgent) else ValueNetworks
        for name, places in roster.learning(roster.groups).items():
            number = list(roster.groups).index(name)
            inputs = Inputs(agent, roster.team, places)
            rng = stream(seed, "weights", *([number] if number else []))
            self.models[name] = Model(
                agent, inputs, networks(agent, inputs, derive_seed(seed, "features", number)), rng
            )

    def state(self) -> State:
        models = [self.models[name].state() if name in self.models else None for name in self.roster.groups]
        return self.roster.state() | {"models": models}

    @staticmethod
    def stored(agent: TeamAgent, seed: int, state: State) -> "Squad":
        squad = Squad(agent, seed, Roster.stored(agent, state))
        for model, stored in zip(squad.models.values(), filter(None, state["models"]), strict=True):
            model.restore(stored)
        return squad
