"""A group's policy and its baseline."""

import math

import numpy as np

from rlrun.core.seeding import derive_seed
from rlrun.core.types import Array, Rng
from rlrun.teams.config import OnPolicyAgent
from rlrun.teams.framework import Tensor, tf
from rlrun.teams.inputs import Inputs
from rlrun.teams.network import Design, Network, Sequences
from rlrun.teams.networks import Networks
from rlrun.teams.recipe import Recipe

_LOG_STD_RANGE = (-5.0, 2.0)


class ActorCritic(Networks):
    """The weights are the policy's network, a Gaussian's log deviations, then the baseline's network."""

    def __init__(self, config: OnPolicyAgent, inputs: Inputs, seed: int) -> None:
        super().__init__(config, inputs, seed, further_outputs=config.shares_trunk)
        self._config = config
        design = Design(
            config.layers if config.baseline_layers is None else config.baseline_layers,
            config.baseline_activation or config.activation,
            config.cell if config.baseline_cell == "same" else config.baseline_cell,
            1,
            config.critic == "central",
        )
        self.baseline = None if config.shares_trunk else Network(config, inputs, design, derive_seed(seed, "baseline"))
        self.parts += filter(None, [self.baseline])
        owners = 1 if config.control == "shared" else len(inputs.group.names)
        self._log_std_shape = (owners, self.actions.outputs * self.actions.is_continuous)
        self.policy_size += math.prod(self._log_std_shape)
        self._remembered = self.policy.memory_shape[1]

    def initial_weights(self, rng: Rng) -> Array:
        policy, *baseline = (part.initial_weights(rng) for part in self.parts)
        log_std = np.full(self.policy_size - self.policy.size, math.log(self._config.initial_std), np.float32)
        return np.concatenate([policy, log_std, *baseline])

    def step_sizes(self, recipe: Recipe) -> Array:
        """Adam's, for each weight."""
        own = np.full(self.policy_size, recipe.lr, np.float32)
        if self.baseline is None:
            return own
        lr = self._config.baseline_lr or recipe.lr
        # The joint input tells episodes apart, so with full steps in every epoch it would learn their luck by heart.
        return np.concatenate([own, np.where(self.baseline.reads_joint, lr / recipe.epochs, lr)], dtype=np.float32)

    def decide(self, policy_weights: Tensor, seen: Sequences) -> tuple[Tensor, Tensor, Tensor]:
        """The distribution's parameters; the outputs beyond them, which are a shared trunk's values; the memory."""
        weights, log_std = tf.split(policy_weights, [self.policy.size, self.policy_size - self.policy.size])
        output, memory_bnm = self.policy(weights, seen._replace(memory_bnm=seen.memory_bnm[..., : self._remembered]))
        output, rest = tf.split(output, [self.actions.outputs, int(self.baseline is None)], -1)
        if not self.actions.is_continuous:
            return self.actions.logits(output, seen.legal_btnl), rest, memory_bnm
        log_std = tf.clip_by_value(tf.reshape(log_std, self._log_std_shape), *_LOG_STD_RANGE)
        return tf.stack([output, tf.zeros_like(output) + log_std], -1), rest, memory_bnm

    def judge(self, baseline_weights: Tensor, seen: Sequences) -> tuple[Tensor, Tensor]:
        """A separate baseline's values, and its memory."""
        assert self.baseline
        own = seen._replace(memory_bnm=seen.memory_bnm[..., self._remembered :])
        value_btn1, memory_bnm = self.baseline(baseline_weights, own)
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
