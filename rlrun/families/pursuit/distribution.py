"""A team's action distribution: one softmax for each agent."""

import numpy as np

from rlrun.core.types import Array, Rng
from rlrun.families.pursuit.framework import Tensor, tf


class FactoredCategorical:
    """Agents that are not `alive` add nothing to any figure."""

    def __init__(self, logit_bna: Tensor, alive_bn: Tensor = 1.0) -> None:
        self._log_bna, self._alive_bn = tf.nn.log_softmax(logit_bna), alive_bn

    def log_probabilities(self, action_bn: Tensor) -> Tensor:
        """Of each agent's action, shaped (b, n)."""
        chosen_bna = tf.one_hot(action_bn, self._log_bna.shape[-1])
        return tf.reduce_sum(tf.math.multiply_no_nan(self._log_bna, chosen_bna), -1) * self._alive_bn

    def log_probability(self, action_bn: Tensor) -> Tensor:
        """Of the joint action: the sum over agents."""
        return tf.reduce_sum(self.log_probabilities(action_bn), -1)

    def entropies(self) -> Tensor:
        """Of each agent, with 0 log 0 = 0."""
        return -self._expected(self._log_bna)

    def kl(self, other: "FactoredCategorical") -> Tensor:
        """KL(self ‖ other) of the joint distribution: the sum over agents."""
        return tf.reduce_sum(self._expected(self._log_bna - other._log_bna), -1)

    def _expected(self, value_bna: Tensor) -> Tensor:
        return tf.reduce_sum(tf.math.multiply_no_nan(value_bna, tf.exp(self._log_bna)), -1) * self._alive_bn


def choose(logit_bna: Array, rng: Rng | None) -> Array:
    """A sample for every agent at once, by the Gumbel-max trick; without `rng`, the likeliest actions."""
    if rng is not None:
        with np.errstate(divide="ignore"):
            logit_bna = logit_bna - np.log(-np.log(rng.random(logit_bna.shape, np.float32)))
    return np.asarray(logit_bna.argmax(axis=-1))
