"""Terms that PPO and TRPO share, each summed over a batch. `shaped` asserts the axes in each name."""

from rlrun.core.shapes import shaped
from rlrun.teams.advantages import Experience
from rlrun.teams.distribution import ActionLayout
from rlrun.teams.framework import Tensor, tf

_LARGEST_LOG_RATIO = 20.0
"""Over a large group's joint action, a ratio could else overflow."""


@shaped
def ratios(new_btn: Tensor, old_btn: Tensor, joint: bool) -> Tensor:
    """π/π_old, from the log-probabilities of each agent's action. If `joint`, every agent gets the joint action's."""
    change_btn = new_btn - old_btn
    if joint:
        change_btn = tf.repeat(tf.reduce_sum(change_btn, -1, keepdims=True), new_btn.shape[-1], axis=-1)
    return tf.exp(tf.minimum(change_btn, _LARGEST_LOG_RATIO))


def policy_terms(
    actions: ActionLayout, parameter_btndk: Tensor, batch: Experience, joint: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """A policy's `ratios` to the one that acted, its entropy, and the KL from that one."""
    new = actions.distribution(parameter_btndk, batch.alive_btn)
    old = actions.distribution(batch.old_parameter_btndk, batch.alive_btn)
    new_btn, old_btn = (policy.log_probabilities(batch.action_btnd) for policy in (new, old))
    return ratios(new_btn, old_btn, joint), tf.reduce_sum(new.entropies()), tf.reduce_sum(old.kls(new))


@shaped
def squared_error(value_btn: Tensor, target_btn: Tensor, alive_btn: Tensor) -> Tensor:
    """Σ (V − target)² over the agents that are alive."""
    return tf.reduce_sum(tf.square(value_btn - target_btn) * alive_btn)


@shaped
def clipped_gain(ratio_btn: Tensor, advantage_btn: Tensor, clip: float) -> Tensor:
    """PPO's Σ min(rA, clip(r) A). An absent agent's advantage is zero."""
    clipped_btn = tf.clip_by_value(ratio_btn, 1 - clip, 1 + clip)
    return tf.reduce_sum(tf.minimum(ratio_btn * advantage_btn, clipped_btn * advantage_btn))
