"""All that a team has learned: weights and running scales."""

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.seeding import stream
from rlrun.core.stats import RunningMoments
from rlrun.core.types import Array, State
from rlrun.families.pursuit.config import TeamAgent
from rlrun.families.pursuit.envs.base import Team
from rlrun.families.pursuit.framework import Sharded
from rlrun.families.pursuit.networks import Networks


class Model:
    def __init__(self, config: TeamAgent, team: Team, seed: int) -> None:
        self.networks = networks = Networks(config, team)
        self.weights = networks.initial_weights(stream(seed, "weights"))
        self.observations, self.returns = RunningMoments(team.observation_size), RunningMoments(1)
        self._shape = f"{config.control}, {config.activation} {config.layers}, {team.observation_size} inputs"
        self._forward = Sharded(
            lambda weights, scaling, observations: networks(weights, networks.inputs(scaling, observations)),
            config.shards,
            summed=False,
        )
        self.refresh()

    def refresh(self) -> None:
        """Call after the moments change."""
        self.scaling_2o = np.stack(self.observations.shift_and_scale())
        self.value_shift, self.value_scale = self.returns.shift_and_scale()

    def __call__(self, observation_bno: Array) -> tuple[Array, Array]:
        """Logits, and values in the reward's units."""
        logit_bna, value_bn = self._forward((self.weights, self.scaling_2o), (observation_bno,))
        return logit_bna, value_bn / self.value_scale + self.value_shift

    def state(self) -> State:
        moments = {"observations": self.observations.state(), "returns": self.returns.state()}
        return {"weights": self.weights, "shape": self._shape, **moments}

    def restore(self, state: State) -> None:
        if (state["shape"], len(state["weights"])) != (self._shape, len(self.weights)):
            raise InputError(
                f"The checkpoint's networks ({state['shape']}, {len(state['weights']):,} weights) do not fit "
                f"this agent and env ({self._shape}, {len(self.weights):,} weights)."
            )
        self.weights = state["weights"]
        self.observations.restore(state["observations"])
        self.returns.restore(state["returns"])
        self.refresh()
