"""Algorithms and terms as users write them, with and without their faults."""

import random
from collections import deque

import numpy as np
import torch
from gymnasium import Env, spaces

import rlrun


class Clock(Env):
    """Observes its step's number, which `info` gives in other forms. The reset's lacks `late`."""

    observation_space = spaces.Dict(step=spaces.Box(0, 99, (1,), np.int64), parity=spaces.Discrete(2))

    def __init__(self, discrete=False):
        self.action_space = spaces.Discrete(3) if discrete else spaces.Box(-2, 2, (2,))

    def seen(self):
        info = {"twice": 2 * self.t, "arm": {"hand": np.full(2, self.t / 10)}, "action_mask": [1, 1, self.t % 2]}
        return {"step": np.array([self.t]), "parity": self.t % 2}, info | ({"late": 1} if self.t else {})

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return self.seen()

    def step(self, action):
        self.t += 1
        observation, info = self.seen()
        return observation, float(self.t % 3), self.t == 9, False, info


SEEN = []


def watched(steps):
    SEEN.append(steps)
    return steps.output.sum() * 0


def follow(steps, weight=1.0):
    return weight * (steps.output - steps.info["arm.hand"])[steps.valid].square().mean()


def calm(steps, weight=0.1):
    return weight * (steps.activity[steps.valid].square() * torch.rand(())).mean()


def seldom(steps):
    return steps.output[steps.valid & (steps.time == 8)].square().mean()


def unreduced(steps):
    return steps.output.square()


def constant(steps):
    return steps.output.detach().mean()


def tabled(steps):
    return (steps.output[..., :1] - steps.info["twice"]).mean()


def too_early(steps):
    return (steps.output.sum(-1) * steps.info["late"]).mean()


class Counting(rlrun.Algorithm):
    """Q-learning that keeps plain attributes, and draws from NumPy's and PyTorch's global generators."""

    scale = 1
    names: list[str] = ["a"]  # noqa: RUF012
    gamma = 0.5

    def build(self):
        self.actor = self.mlp(self.encoded_size, self.action_size)
        self.slow = self.target_of(self.actor, every=3)
        self.count, self.trace, self.derived = 0, torch.zeros(()), 2 * self.scale
        self.kept = {"recent": deque([0.0], 3), 1: (np.random.default_rng(0), [])}
        self.minimize(self.loss, over=[self.actor, self.encoder])

    def act(self, encoded, noise):
        return self.actor(encoded) + (0 if noise is None else noise * random.random() / (1 + self.count))

    def loss(self, batch):
        target = batch.reward + batch.discount * self.slow(batch.next_encoded).amax(1) + self.trace
        target = target + sum(self.kept["recent"]) + sum(self.kept[1][1]) / 100
        return ((self.actor(batch.encoded) * batch.action).sum(1) - target).square().mean() * self.derived

    def after_update(self, batch):
        self.count += 1
        self.scale *= 0.99
        self.kept["recent"].append(self.kept[1][0].random())
        self.kept[1][1].append(batch.reward.mean())
        self.trace = 0.9 * self.trace + 0.01 * torch.randn(()) + 0.01 * np.random.rand()  # noqa: NPY002


class Column(Counting):
    def loss(self, batch):
        return (self.actor(batch.encoded)[:, :1] - batch.reward).square().mean()


class Detached(Counting):
    def loss(self, batch):
        return self.slow(batch.next_encoded).mean()


class Narrow(Counting):
    def act(self, encoded, noise):
        return self.actor(encoded).argmax(1)


class Forgetful(Counting):
    def build(self):
        super().build()
        self.spare = self.mlp(1, 1)


class Unreached(Forgetful):
    def build(self):
        super().build()
        self.objectives[0].parameters += self.spare.parameters()


class Restless(Counting):
    def act(self, encoded, noise):
        self.count += 1
        return self.actor(encoded)


class TwoRates(Counting):
    def build(self):
        super().build()
        self.minimize(self.other, over=[self.actor], lr=0.1)

    def other(self, batch):
        return self.loss(batch)


class Misspelled(rlrun.Sac):
    def actor_los(self, batch):
        return 2 * self.actor_loss(batch)


class Sized(rlrun.Sac):
    batch_size = 4


class Hiding(rlrun.Sac):
    alpha: float = 0.1


class Unreduced(rlrun.Sac):
    def critic_loss(self, batch):
        return (self.q(batch, batch.action) - self.target(batch)).square()


class Spelled(rlrun.Sac):
    """SAC's own losses, from the public members alone."""

    def after_update(self, batch):
        self.log(own=1.0)

    def temperature_loss(self, batch):
        return self.log_alpha * (self.propose(batch)[1].mean() - self.target_entropy(batch))

    def critic_loss(self, batch):
        return (self.q(batch, batch.action) - self.target(batch)).square().mean()

    def actor_loss(self, batch):
        action, entropy = self.propose(batch)
        q = self.q(batch, action)
        return -((q.mean(0) if self.discrete else q.amin(0)) + self.alpha * entropy).mean()
