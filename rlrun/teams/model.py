"""All that one group has learned: weights and running scales."""

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.seeding import derive_seed, stream
from rlrun.core.stats import RunningMoments
from rlrun.core.types import Array, State
from rlrun.teams.actor_critic import Networks, Sequences
from rlrun.teams.config import TeamAgent
from rlrun.teams.envs.base import Team, TeamObservation
from rlrun.teams.framework import Sharded, Tensor
from rlrun.teams.groups import Groups
from rlrun.teams.inputs import Inputs


class Model:
    def __init__(self, config: TeamAgent, team: Team, places: list[int], seed: int, number: int = 0) -> None:
        self.inputs = inputs = Inputs(config, team, places)
        self.networks = Networks(config, inputs, derive_seed(seed, "features", number))
        self.weights = self.networks.initial_weights(stream(seed, "weights", *([number] if number else [])))
        sizes = {"observations": inputs.group.observation_size, "joint": inputs.joint_size, "returns": 1}
        self.moments = {name: RunningMoments(size) for name, size in sizes.items()}
        self._shape = (
            f"{config.control}, {config.activation} {config.layers}, {sizes['observations']} inputs"
            + (f", {config.cell}" if config.cell else "")
            + (", features" if inputs.features != "flat" else "")
            + (", Box actions" if self.networks.actions.is_continuous else "")
        )
        self._baseline_shape = f"{config.critic}, {inputs.joint_size} joint inputs"
        self._forward, self._decide = (Sharded(one, config.shards, summed=False) for one in (self._both, self._policy))
        self.has_fresh_baseline = False
        """It took a checkpoint's policy, but the baseline did not fit."""
        self.refresh()

    def refresh(self) -> None:
        """Call after the moments change."""
        self.scaling_2i = self.inputs.shift_and_scale(self.moments["observations"], self.moments["joint"])
        self.value_shift, self.value_scale = self.moments["returns"].shift_and_scale(np.float64)

    def _both(self, weights: Tensor, scaling_2i: Tensor, *seen: Tensor) -> tuple[Tensor, ...]:
        return self.networks(weights, self.networks.scaled(scaling_2i, Sequences(*seen)))

    def _policy(self, weights: Tensor, scaling_2i: Tensor, *seen: Tensor) -> tuple[Tensor, ...]:
        return self.networks.decide(weights, self.networks.scaled(scaling_2i, Sequences(*seen)))[::2]

    def one_step(self, sight: TeamObservation, memory_enm: Array, with_joint: bool = True) -> Sequences:
        observation_eno, legal_enl = self.inputs.read(sight)
        joint_ej = self.inputs.joint(sight) if with_joint else np.zeros((len(legal_enl), 0), np.float32)
        unused_en = np.zeros(legal_enl.shape[:2], np.float32)
        return Sequences(
            observation_eno[:, None], legal_enl[:, None], joint_ej[:, None], unused_en[:, None], memory_enm
        )

    def __call__(self, seen: Sequences) -> tuple[Array, Array, Array]:
        """At the last step: the distribution's parameters, values in the reward's units, and the memory."""
        parameter_btndk, value_btn, memory_bnm = self._forward((self.weights, self.scaling_2i), seen)
        return parameter_btndk[:, -1], value_btn[:, -1] / self.value_scale + self.value_shift, memory_bnm

    def parameters(self, seen: Sequences) -> Array:
        """The distribution's, at every step."""
        return self._forward((self.weights, self.scaling_2i), seen)[0]

    def decide(self, sight: TeamObservation, memory_enm: Array) -> tuple[Array, Array]:
        """By the policy alone: the distribution's parameters, and its next memory."""
        weights = self.weights[: self.networks.policy_size]
        parameter_etndk, memory_enm = self._decide((weights, self.scaling_2i), self.one_step(sight, memory_enm, False))
        return parameter_etndk[:, 0], memory_enm

    def kept(self, memory_enm: Array, continues_en: Array) -> Array:
        """The memory of the agents that go on. A group under central control has one, while any of it goes on."""
        if memory_enm.shape[1] < continues_en.shape[1]:
            continues_en = continues_en.max(axis=1, keepdims=True)
        return np.where(continues_en[..., None], memory_enm, np.float32(0))

    def state(self) -> State:
        return {
            "weights": self.weights,
            "policy_size": self.networks.policy_size,
            "shape": self._shape,
            "baseline_shape": self._baseline_shape,
            "fixed": [[features.fixed for features in part.features] for part in self.networks.parts],
            **{name: moments.state() for name, moments in self.moments.items()},
        }

    def restore(self, state: State, same_state: bool = True) -> None:
        """A central baseline need not fit: the policy can be played with a team or a map of another size."""
        size, stored = self.networks.policy_size, state["weights"]
        fits = same_state and (len(stored), state.get("baseline_shape", self._baseline_shape)) == (
            len(self.weights),
            self._baseline_shape,
        )
        if state["shape"] != self._shape or not (fits or state.get("policy_size") == size):
            raise InputError(
                f"The checkpoint's networks ({state['shape']}, {len(stored):,} weights) do not fit "
                f"this agent and env ({self._shape}, {len(self.weights):,} weights)."
            )
        self.weights = stored if fits else np.concatenate([stored[:size], self.weights[size:]])
        self.has_fresh_baseline = not fits
        for name in self.moments.keys() & state.keys() if fits else ["observations"]:
            self.moments[name].restore(state[name])
        for part, fixed in zip(self.networks.parts[: None if fits else 1], state.get("fixed", []), strict=False):
            for features, values in zip(part.features, fixed, strict=True):
                features.fixed = values
        self.refresh()


def models_for(config: TeamAgent, team: Team, groups: Groups, seed: int) -> list[Model]:
    return [Model(config, team, places, seed, number) for number, places in enumerate(groups.values())]
