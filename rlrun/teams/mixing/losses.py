"""The loss of VDN and QMIX. `shaped` asserts the axes in each name."""

from rlrun.core.shapes import shaped
from rlrun.teams.framework import Tensor, tf
from rlrun.teams.mixing.config import MixingAgent
from rlrun.teams.mixing.networks import ValueNetworks
from rlrun.teams.mixing.replay import Batch


@shaped
def lambda_returns(reward_bt: Tensor, value_bt: Tensor, trace_bt: Tensor, gamma: float) -> Tensor:
    """Gₜ = rₜ + γ (Vₜ₊₁ + cₜ₊₁ (Gₜ₊₁ − Vₜ₊₁)), where c is `trace_bt`. The last row has no return."""

    def step_back(ahead: tuple[Tensor, Tensor], now: list[Tensor]) -> tuple[Tensor, Tensor]:
        reward_b, value_b, trace_b = now
        return_b = reward_b + gamma * ahead[1]
        return return_b, value_b + trace_b * (return_b - value_b)

    by_time = [tf.transpose(one) for one in (reward_bt, value_bt, trace_bt)]
    return_tb, _ = tf.scan(step_back, by_time, (value_bt[:, 0],) * 2, reverse=True, parallel_iterations=1)
    return tf.transpose(return_tb)


def squared_error(
    config: MixingAgent, networks: ValueNetworks, weights: Tensor, targets: Tensor, scaling: Tensor, batch: Batch
) -> tuple[Tensor, Tensor]:
    """Σ (Q − G)² and Σ Q, for the team's value Q of the actions that were taken.

    The learned networks pick the greedy actions, and the target networks value them (van Hasselt et al. 2016).
    A return is cut where chance overruled an agent, but not where an older policy chose otherwise: it would then lean
    on the next value at nearly every step, and the overestimates of many agents' maxima would pile up.
    """
    seen = networks.scaled(scaling, batch.seen)
    q_btndk, _ = networks.values(weights, seen)
    target_btndk, _ = networks.values(targets, seen)
    greedy_btnd = tf.argmax(q_btndk, -1, output_type=tf.int32)
    value_bt = networks.mixer(targets, seen.joint_btj)(networks.chosen(target_btndk, greedy_btnd, batch.counts_btn))
    is_greedy_bt = tf.reduce_all((greedy_btnd == batch.action_btnd) | (batch.counts_btn[..., None] == 0), (2, 3))
    trace_bt = config.lmbda * batch.is_step_bt * tf.cast(is_greedy_bt | ~batch.explores_bt, tf.float32)
    return_bt = lambda_returns(batch.reward_bt, value_bt * batch.has_future_bt, trace_bt, config.gamma)
    q_bt = networks.mixer(weights, seen.joint_btj)(networks.chosen(q_btndk, batch.action_btnd, batch.counts_btn))
    error = tf.reduce_sum(tf.square((q_bt - tf.stop_gradient(return_bt)) * batch.is_step_bt))
    return error, tf.reduce_sum(q_bt * batch.is_step_bt)
