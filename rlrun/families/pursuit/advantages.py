"""From a rollout to what the optimisers learn from."""

from typing import NamedTuple

import numpy as np

from rlrun.core.shapes import shaped
from rlrun.core.types import Array
from rlrun.families.pursuit.rollout import RolloutBuffer


class Experience(NamedTuple):
    observation_bno: Array
    action_bn: Array
    alive_bn: Array
    old_logit_bna: Array
    advantage_bn: Array
    """Standardised."""
    target_bn: Array
    """The baseline's target, in its own units."""

    def take(self, rows: Array) -> "Experience":
        return Experience(*(values.take(rows, axis=0) for values in self))


def team_mean(value: Array, alive: Array) -> Array:
    """Over the living agents, which are the last axis. That axis is kept."""
    total = (value * alive).sum(axis=-1, keepdims=True)
    return np.asarray(total / np.maximum(alive.sum(axis=-1, keepdims=True), 1))


def estimate_advantages(rollout: RolloutBuffer, last_value_en: Array, gamma: float, lmbda: float) -> Array:
    """GAE: Aₜ = δₜ + γλAₜ₊₁ within an episode. A time limit bootstraps; a termination does not."""
    advantage_ten = np.zeros_like(rollout.value_ten)
    next_value_en, next_advantage_en = last_value_en, np.zeros_like(last_value_en)
    for time in reversed(range(len(advantage_ten))):
        goes_on_en = rollout.goes_on_ten[time]
        future_en = goes_on_en * (next_value_en + lmbda * next_advantage_en) + rollout.cut_value_ten[time]
        advantage_ten[time] = rollout.reward_ten[time] + gamma * future_en - rollout.value_ten[time]
        next_value_en, next_advantage_en = rollout.value_ten[time], advantage_ten[time]
    return advantage_ten


@shaped
def standardized(advantage_bn: Array, alive_bn: Array) -> Array:
    living = advantage_bn[alive_bn > 0]
    return np.asarray((advantage_bn - living.mean()) / (living.std() + 1e-8) * alive_bn)
