"""Each agent's action values, and the mixer that makes the team's value of them."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from rlrun.core.types import Array, Rng
from rlrun.teams.distribution import IMPOSSIBLE
from rlrun.teams.framework import Tensor, tf
from rlrun.teams.inputs import Inputs
from rlrun.teams.mixing.config import MixingAgent
from rlrun.teams.network import Sequences, unpacked
from rlrun.teams.networks import Networks

_PLAYING_EPSILON = 0.05
"""Outside training, a policy that is asked to sample acts at random this often."""
_LARGEST_VALUE = 4.0


def value_unit(largest_return: float) -> float:
    """What an output of 1 stands for, in the env's rewards."""
    return largest_return / _LARGEST_VALUE or 1.0


class ValueNetworks(Networks):
    """The weights are the agents' network, then the mixer's."""

    def __init__(self, config: MixingAgent, inputs: Inputs, seed: int) -> None:
        super().__init__(config, inputs, seed)
        self.gap_share = config.gap_share
        self._agents = len(inputs.group.names)
        self._size = size = config.mixer_size
        self._head_sizes = [self._agents * size, size, size, 1]
        self._shapes: dict[str, tuple[int, ...]] = {}
        if config.mixer == "qmix":
            heads = sum(self._head_sizes)
            self._shapes = {"reader": (inputs.joint_size, 2 * size), "reader bias": (2 * size,)}
            self._shapes |= {"heads": (2 * size, heads), "heads bias": (heads,)}

    def initial_weights(self, rng: Rng) -> Array:
        """The team's value starts at zero, so that nothing but rewards moves the agents' values and steers them."""
        parts = [self.policy.initial_weights(rng)]
        is_gain_h = np.repeat([True, False, True, False], self._head_sizes)
        for name, shape in self._shapes.items():
            fan_in = self._shapes[name.removesuffix(" bias")][0]
            part = rng.uniform(-1, 1, shape) / math.sqrt(fan_in)
            parts.append(np.ravel(part * is_gain_h if name.startswith("heads") else part))
        return np.concatenate(parts, dtype=np.float32)

    def values(self, weights: Tensor, seen: Sequences) -> tuple[Tensor, Tensor]:
        """Of each choice for each entry of each agent's action, with illegal ones far down; and the memory."""
        output, memory_bnm = self.policy(weights[: self.policy_size], seen)
        return self.actions.logits(output, seen.legal_btnl), memory_bnm

    def values_to_the_team(self, weights: Tensor, seen: Sequences) -> tuple[Tensor, Tensor]:
        """`values`, times the mixer's slope at the best actions. Where it is flat, an agent's values are noise."""
        q_btndk, memory_bnm = self.values(weights, seen)
        best_btn = self.chosen(q_btndk, tf.argmax(q_btndk, -1), seen.sighted_btn)
        (slope_btn,) = tf.gradients(self.mixer(weights, seen.joint_btj)(best_btn), best_btn)
        return tf.where(q_btndk > IMPOSSIBLE / 2, q_btndk * slope_btn[..., None, None], q_btndk), memory_bnm

    def decide(
        self, policy_weights: Tensor, seen: Sequences, epsilon: Tensor = _PLAYING_EPSILON
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The logits of the ε-greedy policy, and the values."""
        q_btndk, memory_bnm = self.values(policy_weights, seen)
        legal_btndk = tf.cast(q_btndk > IMPOSSIBLE / 2, tf.float32)
        even_btndk = tf.math.divide_no_nan(legal_btndk, tf.reduce_sum(legal_btndk, -1, keepdims=True))
        best_btndk = tf.one_hot(tf.argmax(q_btndk, -1), q_btndk.shape[-1])
        chance_btndk = best_btndk + epsilon * (even_btndk - best_btndk)
        return tf.maximum(tf.math.log(chance_btndk), IMPOSSIBLE), q_btndk, memory_bnm

    def chosen(self, q_btndk: Tensor, action_btnd: Tensor, counts_btn: Tensor) -> Tensor:
        """Each agent's value of its action, summed over the entries. It is 0 for an agent that does not count."""
        weight_btndk = tf.one_hot(action_btnd, q_btndk.shape[-1]) * self.actions.exists_nd[..., None]
        return tf.reduce_sum(q_btndk * weight_btndk, (-2, -1)) * counts_btn

    def mixer(self, weights: Tensor, joint_btj: Tensor) -> Callable[[Tensor], Tensor]:
        """From the agents' values to the team's: Sunehag et al.'s sum, or Rashid et al.'s (2018) network."""
        if not self._shapes:
            return partial(tf.reduce_sum, axis=-1)
        parts = unpacked(weights[self.policy_size :], self._shapes)
        joint_rj = tf.reshape(joint_btj, (-1, joint_btj.shape[-1]))
        hidden_rh = tf.nn.relu(joint_rj @ parts["reader"] + parts["reader bias"])
        heads = tf.split(hidden_rh @ parts["heads"] + parts["heads bias"], self._head_sizes, -1)
        first_rx, bias_rs, second_rs, offset_r1 = heads
        # No weight is negative, so each agent's best action is its part of the team's best.
        first_rns = tf.reshape(tf.abs(first_rx), (-1, self._agents, self._size))

        def mix(q_btn: Tensor) -> Tensor:
            summed_rs = tf.reduce_sum(tf.reshape(q_btn, (-1, self._agents, 1)) * first_rns, 1)
            team_r = tf.reduce_sum(tf.nn.elu(summed_rs + bias_rs) * tf.abs(second_rs), -1) + offset_r1[:, 0]
            return tf.reshape(team_r, (-1, q_btn.shape[1]))

        return mix
