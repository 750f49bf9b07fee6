"""All that one group has learned: weights and running scales."""

from typing import Generic, TypeVar

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.stats import RunningMoments
from rlrun.core.types import Array, Rng, State
from rlrun.teams.config import TeamAgent
from rlrun.teams.envs.base import TeamObservation
from rlrun.teams.framework import Sharded, Tensor
from rlrun.teams.inputs import Inputs
from rlrun.teams.network import Sequences
from rlrun.teams.networks import Networks

N = TypeVar("N", bound=Networks)


def _add_existing(moments: RunningMoments, rows_ri: Array, exists_ri: Array) -> None:
    """Zeros that only fill a gap would hide a small change in a large number, so true values take their place."""
    for column in np.flatnonzero(exists_ri.any(axis=0) & ~exists_ri.all(axis=0)):
        rows_ri[:, column] = np.resize(rows_ri[exists_ri[:, column], column], len(rows_ri))
    moments.add_rows(rows_ri)


class Model(Generic[N]):
    def __init__(self, config: TeamAgent, inputs: Inputs, networks: N, rng: Rng) -> None:
        self.inputs = inputs
        self.networks = networks
        self.weights = networks.initial_weights(rng)
        sizes = {"observations": inputs.group.observation_size, "joint": inputs.joint_size, "returns": 1}
        self.moments = {name: RunningMoments(size) for name, size in sizes.items()}
        self._shape = (
            f"{config.control}, {config.activation} {config.layers}, {sizes['observations']} inputs"
            + (f", {config.cell}" if config.cell else "")
            + (", features" if inputs.features != "flat" else "")
            + (", Box actions" if self.networks.actions.is_continuous else "")
            + (", action values" if config.mixes_values else "")
        )
        self._baseline_shape = f"{config.judge}, {inputs.joint_size} joint inputs"
        self._decide = Sharded(self._policy, config.shards, summed=False)
        self.largest_return = 0.0
        """Sets the unit of action values."""
        self.has_fresh_baseline = False
        """It took a checkpoint's policy, but the baseline did not fit."""
        self.refresh()

    def refresh(self) -> None:
        """Call after the moments change."""
        self.scaling_2i = self.inputs.shift_and_scale(self.moments["observations"], self.moments["joint"])
        self.value_shift, self.value_scale = self.moments["returns"].shift_and_scale(np.float64)

    def note_inputs(self, observation_teno: Array, living_ten: Array, joint_tej: Array, sighted_ten: Array) -> None:
        """Moves the running scales on. `sighted_ten` is of the whole team."""
        exists_ro = self.inputs.exists_no[np.nonzero(living_ten)[2]]
        _add_existing(self.moments["observations"], observation_teno[living_ten], exists_ro)
        living_te = living_ten.any(axis=-1)
        _add_existing(self.moments["joint"], joint_tej[living_te], self.inputs.exists_in_joint(sighted_ten[living_te]))
        self.refresh()

    def _policy(self, weights: Tensor, scaling_2i: Tensor, *seen: Tensor) -> tuple[Tensor, ...]:
        return self.networks.decide(weights, self.networks.scaled(scaling_2i, Sequences(*seen)))[::2]

    def one_step(self, sight: TeamObservation, memory_enm: Array, with_joint: bool = True) -> Sequences:
        observation_eno, legal_enl = self.inputs.read(sight)
        joint_ej = self.inputs.joint(sight) if with_joint else np.zeros((len(legal_enl), 0), np.float32)
        sighted_e1n = sight.sighted_en[:, None, self.inputs.places].astype(np.float32)
        unused_e1n = np.zeros_like(sighted_e1n)
        return Sequences(
            observation_eno[:, None], legal_enl[:, None], joint_ej[:, None], unused_e1n, memory_enm, sighted_e1n
        )

    @property
    def policy(self) -> list[Array]:
        """All that playing needs. Learning replaces these arrays, and never changes them."""
        return [self.weights[: self.networks.policy_size], self.scaling_2i]

    def decide(
        self, sight: TeamObservation, memory_enm: Array, policy: list[Array] | None = None
    ) -> tuple[Array, Array]:
        """By the policy alone, or an earlier one: the distribution's parameters, and its next memory."""
        parameter_etndk, memory_enm = self._decide(policy or self.policy, self.one_step(sight, memory_enm, False))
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
            "largest_return": self.largest_return,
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
            raise InputError(self._misfit(state))
        self.weights = stored if fits else np.concatenate([stored[:size], self.weights[size:]])
        self.has_fresh_baseline = not fits
        self.largest_return = state.get("largest_return", 0.0)
        for name in self.moments.keys() & state.keys() if fits else ["observations"]:
            self.moments[name].restore(state[name])
        for part, fixed in zip(self.networks.parts[: None if fits else 1], state.get("fixed", []), strict=False):
            for features, values in zip(part.features, fixed, strict=True):
                features.fixed = values
        self.refresh()

    def _misfit(self, state: State) -> str:
        if state["shape"] != self._shape:
            return f"The checkpoint's networks ({state['shape']}) do not fit this agent and env ({self._shape})."
        return (
            f"The checkpoint's policy has {state.get('policy_size', len(state['weights'])):,} weights, and this one "
            f"needs {self.networks.policy_size:,}. Keep the run's own agent.groups, agent_id, hidden, features_kwargs "
            "and baseline keys, and its env's number of agents."
        )
