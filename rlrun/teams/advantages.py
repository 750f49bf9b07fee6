"""From a rollout to what the optimisers learn from."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlrun.core.shapes import shaped
from rlrun.core.types import Array
from rlrun.teams.network import Sequences
from rlrun.teams.rollout import RolloutBuffer


class Experience(NamedTuple):
    """Sequences of steps. The first fields are those of `Sequences`."""

    observation_btno: Array
    legal_btnl: Array
    joint_btj: Array
    continues_btn: Array
    memory_bnm: Array
    sighted_btn: Array
    action_btnd: Array
    alive_btn: Array
    old_parameter_btndk: Array
    advantage_btn: Array
    """For the optimisers it is standardised, and zero for an agent that is absent."""
    target_btn: Array
    """The return. For the optimisers it is in the baseline's own units."""

    @property
    def seen(self) -> Sequences:
        return Sequences(*self[: len(Sequences._fields)])

    @property
    def steps(self) -> int:
        """Those in which any agent took part, but at least 1."""
        return max(1, int(self.alive_btn.any(axis=-1).sum()))

    @property
    def rows_in_use(self) -> Array:
        return np.flatnonzero(self.alive_btn.any(axis=(1, 2)))

    def take(self, rows: Array) -> "Experience":
        return Experience(*(values.take(rows, axis=0) for values in self))

    def only(self, counts_btn: Array) -> "Experience":
        return self._replace(alive_btn=self.alive_btn * counts_btn)


class Credit(NamedTuple):
    """What a rollout's rewards are worth to its actions, and to those before it."""

    advantage_ten: Array
    is_open_ten: Array
    """The latest action of an agent that is away from an episode which goes on. Its advantage is incomplete."""
    first_return_en: Array
    """What an agent that was away when the rollout began has earned from then on."""
    stays_open_en: Array
    """That return is incomplete too."""


def joined(first: Experience, second: Experience) -> Experience:
    return Experience(*map(np.concatenate, zip(first, second, strict=True)))


def padded(experience: Experience, least: int) -> Experience:
    """To a power of 2 of sequences, since the networks are compiled for each number that they meet."""
    count = len(experience.alive_btn)
    rows = np.arange(2 ** (max(count, least) - 1).bit_length())
    return experience.take(rows % count).only(rows[:, None, None] < count)


def in_windows(values_te: Array, window: int) -> Array:
    """If `window` does not divide the rollout, the last sequences are padded with zeros."""
    if lacking := -len(values_te) % window:
        values_te = np.pad(values_te, [(0, lacking)] + [(0, 0)] * (values_te.ndim - 1))
    windows, (copies, *rest) = len(values_te) // window, values_te.shape[1:]
    return values_te.reshape(windows, window, copies, *rest).swapaxes(1, 2).reshape(windows * copies, window, *rest)


def cut_into_sequences(rollout: RolloutBuffer, advantage_ten: Array, window: int, places: Any) -> Experience:
    """`places` are the group's in the team."""
    cut = partial(in_windows, window=window)
    return Experience(
        observation_btno=cut(rollout.observation_teno),
        legal_btnl=cut(rollout.legal_tenl),
        joint_btj=cut(rollout.joint_tej),
        continues_btn=cut(rollout.continues_ten),
        memory_bnm=np.concatenate(rollout.memory_tenm[::window]),
        sighted_btn=cut(rollout.sighted_ten[..., places].astype(np.float32)),
        action_btnd=cut(rollout.action_tend),
        alive_btn=cut(rollout.alive_ten),
        old_parameter_btndk=cut(rollout.parameter_tendk),
        advantage_btn=cut(advantage_ten),
        target_btn=cut(advantage_ten + rollout.value_ten),
    )


def team_mean(value: Array, alive: Array) -> Array:
    """Over the living agents, which are the last axis. That axis is kept."""
    total = (value * alive).sum(axis=-1, keepdims=True)
    return np.asarray(total / np.maximum(alive.sum(axis=-1, keepdims=True), 1))


@shaped
def mixed_rewards(reward_ten: Array, shares_ten: Array, team_share: float) -> Array:
    """(1 − share) × an agent's own reward + share × the mean of those on its side who share, or were paid."""
    counts_ten = (shares_ten > 0) | (reward_ten != 0)
    mixed_ten = reward_ten + team_share * (team_mean(reward_ten, counts_ten) - reward_ten)
    return np.asarray(mixed_ten * counts_ten)


class Discounts(NamedTuple):
    """γ is charged for each step of the env or, where agents take turns, for each of the agent's own."""

    step: float
    turn: float = 1.0


def assign_credit(
    rollout: RolloutBuffer, reward_ten: Array, last_value_en: Array, is_open_en: Array, gamma: Discounts, lmbda: float
) -> Credit:
    """GAE: Aₜ = δₜ + γλAₜ₊₁ within an episode. A time limit bootstraps; a termination does not.

    While an agent is away it has no value, so its discounted rewards pass back whole to its latest action.
    `is_open_en` marks those that are away at the end, and worth waiting for.
    """
    advantage_ten: Array = np.zeros_like(rollout.value_ten)
    is_open_ten = np.zeros(advantage_ten.shape, bool)
    future_en = gamma.turn * last_value_en
    for time in reversed(range(len(advantage_ten))):
        acts_en = rollout.alive_ten[time] > 0
        value_en = rollout.value_ten[time]
        return_en = reward_ten[time] + gamma.step * (future_en + gamma.turn * rollout.cut_value_ten[time])
        advantage_ten[time] = acts_en * (return_en - value_en)
        is_open_ten[time] = acts_en & is_open_en
        # Earlier actions cannot wait for an open one, and go by its value.
        future_en = np.where(acts_en, gamma.turn * (value_en + lmbda * advantage_ten[time] * ~is_open_en), return_en)
        goes_back_e1 = ~rollout.begins_te[time, :, None]
        future_en = future_en * goes_back_e1
        is_open_en = is_open_en & ~acts_en & goes_back_e1
    return Credit(advantage_ten, is_open_ten, future_en, is_open_en)


@shaped
def standardized(advantage_btn: Array, alive_btn: Array) -> Array:
    """The advantages must be in the baseline's units, beside which the constant here is small."""
    living = advantage_btn[alive_btn > 0]
    return np.asarray((advantage_btn - living.mean()) / (living.std() + 1e-8) * alive_btn, np.float32)
