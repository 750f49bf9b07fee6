"""Terms that PPO and TRPO share, each summed over a batch. Axes are as in `networks`."""

from rlrun.agents.pursuit.distribution import FactoredCategorical
from rlrun.agents.pursuit.framework import Tensor, tf


def ratios(new: FactoredCategorical, old: FactoredCategorical, action_bn: Tensor, joint: bool) -> Tensor:
    """π/π_old of each agent's action, shaped (b, n); or, for central control, of the joint action, (b, 1)."""
    if joint:
        return tf.exp(new.log_probability(action_bn) - old.log_probability(action_bn))[:, None]
    return tf.exp(new.log_probabilities(action_bn) - old.log_probabilities(action_bn))


def squared_error(value_bn: Tensor, target_bn: Tensor, alive_bn: Tensor) -> Tensor:
    return tf.reduce_sum(tf.square(value_bn - target_bn) * alive_bn)
