"""Algorithms and terms as users write them, with and without their faults."""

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
        self.minimize(self.loss, over=[self.actor, self.encoder])

    def act(self, encoded, noise):
        return self.actor(encoded) + (0 if noise is None else noise / (1 + self.count))

    def loss(self, batch):
        target = batch.reward + batch.discount * self.slow(batch.next_encoded).amax(1) + self.trace
        return ((self.actor(batch.encoded) * batch.action).sum(1) - target).square().mean() * self.derived

    def after_update(self, batch):
        self.count += 1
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


class Hiding(rlrun.Sac):
    alpha: float = 0.1


class Unreduced(rlrun.Sac):
    def critic_loss(self, batch):
        return (self.q(batch, batch.action) - self.target(batch)).square()


class Spelled(rlrun.Sac):
    """SAC's own losses, from the public members alone."""

    def critic_loss(self, batch):
        return (self.q(batch, batch.action) - self.target(batch)).square().mean()

    def actor_loss(self, batch):
        action, entropy = self.propose(batch)
        q = self.q(batch, action)
        return -((q.mean(0) if self.discrete else q.amin(0)) + self.alpha * entropy).mean()
