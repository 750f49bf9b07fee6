"""Terms that PPO and TRPO share, each summed over a batch."""

from rlrun.core.shapes import shaped
from rlrun.families.pursuit.distribution import FactoredCategorical
from rlrun.families.pursuit.framework import Tensor, tf


@shaped
def ratios(new: FactoredCategorical, old: FactoredCategorical, action_bn: Tensor, joint: bool) -> Tensor:
    """π/π_old of each agent's action, shaped (batch, agents). If `joint`, every agent gets the joint action's."""
    if joint:
        ratio_b = tf.exp(new.log_probability(action_bn) - old.log_probability(action_bn))
        return tf.repeat(ratio_b[:, None], action_bn.shape[1], axis=1)
    return tf.exp(new.log_probabilities(action_bn) - old.log_probabilities(action_bn))


@shaped
def squared_error(value_bn: Tensor, target_bn: Tensor, alive_bn: Tensor) -> Tensor:
    """Σ (V − target)² over the agents that are alive. All three are (batch, agents)."""
    return tf.reduce_sum(tf.square(value_bn - target_bn) * alive_bn)


@shaped
def clipped_gain(ratio_bn: Tensor, advantage_bn: Tensor, clip: float) -> Tensor:
    """PPO's Σ min(rA, clip(r) A). Both are (batch, agents); an absent agent's advantage is zero."""
    clipped_bn = tf.clip_by_value(ratio_bn, 1 - clip, 1 + clip)
    return tf.reduce_sum(tf.minimum(ratio_bn * advantage_bn, clipped_bn * advantage_bn))
