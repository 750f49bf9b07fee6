"""From a rollout to what the optimisers learn from."""

from typing import NamedTuple

import numpy as np

from rlrun.core.shapes import shaped
from rlrun.core.types import Array
from rlrun.families.teams.actor_critic import Sequences
from rlrun.families.teams.rollout import RolloutBuffer


class Experience(NamedTuple):
    """Sequences of steps. The first fields are those of `Sequences`."""

    observation_btno: Array
    legal_btnl: Array
    joint_btj: Array
    continues_btn: Array
    memory_bnm: Array
    action_btnd: Array
    alive_btn: Array
    old_parameter_btndk: Array
    advantage_btn: Array
    """Standardised, and zero for an agent that is absent."""
    target_btn: Array
    """The baseline's target, in its own units."""

    @property
    def seen(self) -> Sequences:
        return Sequences(*self[: len(Sequences._fields)])

    @property
    def steps(self) -> int:
        """Those in which any agent took part, but at least 1."""
        return max(1, int(self.alive_btn.any(axis=-1).sum()))

    def take(self, rows: Array) -> "Experience":
        return Experience(*(values.take(rows, axis=0) for values in self))


def cut_into_sequences(rollout: RolloutBuffer, advantage_ten: Array, target_ten: Array, window: int) -> Experience:
    """If `window` does not divide the rollout, the last sequences are padded with steps in which nobody is alive."""

    def cut(values_te: Array) -> Array:
        if lacking := -len(values_te) % window:
            values_te = np.pad(values_te, [(0, lacking)] + [(0, 0)] * (values_te.ndim - 1))
        windows, (copies, *rest) = len(values_te) // window, values_te.shape[1:]
        return values_te.reshape(windows, window, copies, *rest).swapaxes(1, 2).reshape(windows * copies, window, *rest)

    return Experience(
        observation_btno=cut(rollout.observation_teno),
        legal_btnl=cut(rollout.legal_tenl),
        joint_btj=cut(rollout.joint_tej),
        continues_btn=cut(rollout.continues_ten),
        memory_bnm=np.concatenate(rollout.memory_tenm[::window]),
        action_btnd=cut(rollout.action_tend),
        alive_btn=cut(rollout.alive_ten),
        old_parameter_btndk=cut(rollout.parameter_tendk),
        advantage_btn=cut(advantage_ten),
        target_btn=cut(target_ten),
    )


def team_mean(value: Array, alive: Array) -> Array:
    """Over the living agents, which are the last axis. That axis is kept."""
    total = (value * alive).sum(axis=-1, keepdims=True)
    return np.asarray(total / np.maximum(alive.sum(axis=-1, keepdims=True), 1))


@shaped
def mixed_rewards(reward_ten: Array, alive_ten: Array, team_share: float) -> Array:
    """(1 − share) × an agent's own reward + share × the mean of those of its group that acted."""
    return np.asarray(reward_ten + team_share * (team_mean(reward_ten, alive_ten) - reward_ten))


def estimate_advantages(
    rollout: RolloutBuffer, reward_ten: Array, last_value_en: Array, gamma: float, lmbda: float
) -> Array:
    """GAE: Aₜ = δₜ + γλAₜ₊₁ within an agent's episode. A time limit bootstraps; a termination does not."""
    advantage_ten: Array = np.zeros_like(rollout.value_ten)
    next_value_en, next_advantage_en = last_value_en, np.zeros_like(last_value_en)
    for time in reversed(range(len(advantage_ten))):
        continues_en = rollout.continues_ten[time]
        future_en = continues_en * (next_value_en + lmbda * next_advantage_en) + rollout.cut_value_ten[time]
        advantage_ten[time] = reward_ten[time] + gamma * future_en - rollout.value_ten[time]
        next_value_en, next_advantage_en = rollout.value_ten[time], advantage_ten[time]
    return advantage_ten


@shaped
def standardized(advantage_ten: Array, alive_ten: Array) -> Array:
    living = advantage_ten[alive_ten > 0]
    return np.asarray((advantage_ten - living.mean()) / (living.std() + 1e-8) * alive_ten)
