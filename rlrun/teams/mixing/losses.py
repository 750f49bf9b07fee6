"""The loss of VDN and QMIX. `shaped` asserts the axes in each name."""

import numpy as np

from rlrun.core.shapes import shaped
from rlrun.teams.framework import Tensor, tf
from rlrun.teams.mixing.config import MixingAgent
from rlrun.teams.mixing.networks import ValueNetworks
from rlrun.teams.mixing.replay import Batch


@shaped
def traced_errors(error_bt: Tensor, is_step_bt: Tensor, decay: float) -> Tensor:
    """Σₖ decayᵏ δₜ₊ₖ, up to the episode's or the sequence's end."""
    time_t = np.arange(error_bt.shape[1])
    weight_tk = np.triu(decay ** np.maximum(time_t - time_t[:, None], 0)).astype(np.float32)
    episode_bt = tf.cumsum(1 - is_step_bt, axis=1, exclusive=True)
    is_same_btk = tf.cast(episode_bt[:, :, None] == episode_bt[:, None], tf.float32)
    return tf.reduce_sum(is_same_btk * weight_tk * (error_bt * is_step_bt)[:, None], -1)


def squared_error(
    config: MixingAgent, networks: ValueNetworks, weights: Tensor, targets: Tensor, scaling: Tensor, batch: Batch
) -> tuple[Tensor, Tensor]:
    """Σ (Q − G)² and Σ Q, for the team's value Q of the actions that were taken.

    G = Q̄ + Σₖ (γλ)ᵏ δₜ₊ₖ, where δ = r + γ Q̄′(greedy) − Q̄, and Q̄ is the target networks'. This is Harutyunyan et al.'s
    (2016) Q*(λ): exploration does not bias it, and no trace is cut. The learned networks pick the greedy actions.
    """
    seen = networks.scaled(scaling, batch.seen)
    q_btndk, _ = networks.values(weights, seen)
    target_btndk, _ = networks.values(targets, seen)
    mix_targets = networks.mixer(targets, seen.joint_btj)
    greedy_bt = mix_targets(networks.chosen(target_btndk, tf.argmax(q_btndk, -1), batch.counts_btn))
    taken_bt = mix_targets(networks.chosen(target_btndk, batch.action_btnd, batch.counts_btn))
    if config.peng:
        taken_bt = greedy_bt
    ahead_bt = tf.roll(greedy_bt * batch.has_future_bt, -1, axis=1)
    error_bt = batch.reward_bt + config.gamma * ahead_bt - taken_bt
    return_bt = taken_bt + traced_errors(error_bt, batch.is_step_bt, config.gamma * config.lmbda)
    q_bt = networks.mixer(weights, seen.joint_btj)(networks.chosen(q_btndk, batch.action_btnd, batch.counts_btn))
    error = tf.reduce_sum(tf.square((q_bt - tf.stop_gradient(return_bt)) * batch.is_step_bt))
    return error, tf.reduce_sum(q_bt * batch.is_step_bt)
