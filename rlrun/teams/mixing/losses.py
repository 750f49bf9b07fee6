"""The loss of VDN and QMIX. `shaped` asserts the axes in each name."""

from rlrun.core.shapes import shaped
from rlrun.teams.framework import Tensor, tf
from rlrun.teams.mixing.config import MixingAgent
from rlrun.teams.mixing.networks import ValueNetworks
from rlrun.teams.mixing.replay import Batch


@shaped
def lambda_returns(
    reward_bt: Tensor, value_bt: Tensor, is_greedy_bt: Tensor, is_step_bt: Tensor, gamma: float, lmbda: float, mode: str
) -> Tensor:
    def step_back(ahead_b: Tensor, now: list[Tensor]) -> Tensor:
        reward_b, value_b, is_greedy_b, is_step_b = now
        return_b = reward_b + gamma * ahead_b[1]
        other_b = {"peng": return_b, "cut": value_b, "up": tf.maximum(return_b, value_b)}[mode]
        carried_b = is_step_b * lmbda * (tf.where(is_greedy_b, return_b, other_b) - value_b)
        return return_b, value_b + carried_b

    by_time = [tf.transpose(one) for one in (reward_bt, value_bt, is_greedy_bt, is_step_bt)]
    return tf.transpose(
        tf.scan(step_back, by_time, (value_bt[:, 0], value_bt[:, 0]), reverse=True, parallel_iterations=1)[0]
    )


def squared_error(
    config: MixingAgent, networks: ValueNetworks, weights: Tensor, targets: Tensor, scaling: Tensor, batch: Batch
) -> tuple[Tensor, Tensor]:
    """Σ (Q − G)² and Σ Q, for the team's value Q of the actions that were taken.

    The learned networks pick the greedy actions, and the target networks value them (van Hasselt et al. 2016).
    """
    seen = networks.scaled(scaling, batch.seen)
    q_btndk, _ = networks.values(weights, seen)
    target_btndk, _ = networks.values(targets, seen)
    greedy_btnd = tf.argmax(q_btndk, -1, output_type=tf.int32)
    value_bt = networks.mixer(targets, seen.joint_btj)(networks.chosen(target_btndk, greedy_btnd, batch.counts_btn))
    is_greedy_bt = tf.reduce_all((greedy_btnd == batch.action_btnd) | (batch.counts_btn[..., None] == 0), (2, 3))
    is_greedy_bt |= ~batch.explores_bt
    return_bt = lambda_returns(
        batch.reward_bt,
        value_bt * batch.has_future_bt,
        is_greedy_bt,
        batch.is_step_bt,
        config.gamma,
        config.lmbda,
        config.mode,
    )
    q_bt = networks.mixer(weights, seen.joint_btj)(networks.chosen(q_btndk, batch.action_btnd, batch.counts_btn))
    error = tf.reduce_sum(tf.square((q_bt - tf.stop_gradient(return_bt)) * batch.is_step_bt))
    return error, tf.reduce_sum(q_bt * batch.is_step_bt)
