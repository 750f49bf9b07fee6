"""A group's policy and its baseline."""

import math
from typing import NamedTuple

import numpy as np

from rlrun.core.seeding import derive_seed
from rlrun.core.stats import RunningMoments
from rlrun.core.types import Array, Rng
from rlrun.teams.config import TeamAgent
from rlrun.teams.distribution import ActionLayout
from rlrun.teams.framework import Tensor, tf
from rlrun.teams.inputs import Inputs
from rlrun.teams.network import Design, Network

_LOG_STD_RANGE = (-5.0, 2.0)


class Sequences(NamedTuple):
    """What the networks read. Without a cell, each sequence is one step."""

    observation_btno: Tensor
    legal_btnl: Tensor
    joint_btj: Tensor
    continues_btn: Tensor
    """1 where the agent's next step is in the same episode."""
    memory_bnm: Tensor
    """Before the first step: the policy's, then the baseline's."""


class Networks:
    """The weights are one vector: the policy's network, a Gaussian's log deviations, then the baseline's network."""

    def __init__(self, config: TeamAgent, inputs: Inputs, seed: int) -> None:
        self._config, self._observation_size = config, inputs.group.observation_size
        self.actions = actions = ActionLayout(inputs.group)
        design = Design(config.layers, config.activation, config.cell, actions.outputs + config.shares_trunk)
        self.policy = Network(config, inputs, design, derive_seed(seed, "policy"))
        design = Design(
            config.layers if config.baseline_layers is None else config.baseline_layers,
            config.baseline_activation or config.activation,
            config.cell if config.baseline_cell == "same" else config.baseline_cell,
            1,
            config.critic == "central",
        )
        self.baseline = None if config.shares_trunk else Network(config, inputs, design, derive_seed(seed, "baseline"))
        self.parts = [self.policy, *filter(None, [self.baseline])]
        owners = 1 if config.control == "shared" else len(inputs.group.names)
        self._log_std_shape = (owners, actions.outputs * actions.is_continuous)
        self.policy_size = self.policy.size + math.prod(self._log_std_shape)
        self._remembered = self.policy.memory_shape[1]
        self.memory_shape = (self.policy.memory_shape[0], sum(part.memory_shape[1] for part in self.parts))

    def initial_weights(self, rng: Rng) -> Array:
        policy, *baseline = (part.initial_weights(rng) for part in self.parts)
        log_std = np.full(self.policy_size - self.policy.size, math.log(self._config.initial_std), np.float32)
        return np.concatenate([policy, log_std, *baseline])

    def scaled(self, scaling_2i: Tensor, seen: Sequences) -> Sequences:
        """As float32, and normalised."""

        def scale(values: Tensor, shift_and_scale: Tensor) -> Tensor:
            if self._config.normalizes and values.shape[-1]:
                # Before float32, which would lose a small change in a large number.
                dtype = tf.float64 if values.dtype == tf.float64 else tf.float32
                shift_and_scale = tf.cast(shift_and_scale, dtype)
                values = (tf.cast(values, dtype) - shift_and_scale[0]) * shift_and_scale[1]
                values = tf.clip_by_value(values, -RunningMoments.CLIP, RunningMoments.CLIP)
            return tf.cast(values, tf.float32)

        return seen._replace(
            observation_btno=scale(seen.observation_btno, scaling_2i[:, : self._observation_size]),
            joint_btj=scale(seen.joint_btj, scaling_2i[:, self._observation_size :]),
        )

    def decide(self, policy_weights: Tensor, seen: Sequences) -> tuple[Tensor, Tensor, Tensor]:
        """The distribution's parameters; the outputs beyond them, which are a shared trunk's values; the memory."""
        weights, log_std = tf.split(policy_weights, [self.policy.size, self.policy_size - self.policy.size])
        memory_bnm = seen.memory_bnm[..., : self._remembered]
        output, memory_bnm = self.policy(weights, seen.observation_btno, None, memory_bnm, seen.continues_btn)
        output, rest = tf.split(output, [self.actions.outputs, int(self.baseline is None)], -1)
        if not self.actions.is_continuous:
            return self.actions.logits(output, seen.legal_btnl), rest, memory_bnm
        log_std = tf.clip_by_value(tf.reshape(log_std, self._log_std_shape), *_LOG_STD_RANGE)
        return tf.stack([output, tf.zeros_like(output) + log_std], -1), rest, memory_bnm

    def judge(self, baseline_weights: Tensor, seen: Sequences) -> tuple[Tensor, Tensor]:
        """A separate baseline's values, and its memory."""
        assert self.baseline
        memory_bnm = seen.memory_bnm[..., self._remembered :]
        value_btn1, memory_bnm = self.baseline(
            baseline_weights, seen.observation_btno, seen.joint_btj, memory_bnm, seen.continues_btn
        )
        return tf.squeeze(value_btn1, -1), memory_bnm

    def __call__(self, weights: Tensor, seen: Sequences) -> tuple[Tensor, Tensor, Tensor]:
        """The distribution's parameters, values in standardised units, and the memory after the last step."""
        if self.baseline is None:
            parameter_btndk, value_btn1, memory_bnm = self.decide(weights, seen)
            return parameter_btndk, tf.squeeze(value_btn1, -1), memory_bnm
        policy_weights, baseline_weights = tf.split(weights, [self.policy_size, self.baseline.size])
        parameter_btndk, _, memory_bnm = self.decide(policy_weights, seen)
        value_btn, judged_bnm = self.judge(baseline_weights, seen)
        return parameter_btndk, value_btn, tf.concat([memory_bnm, judged_bnm], -1)
