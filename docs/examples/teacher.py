"""A term that imitates a teacher, and a Pendulum whose `info` has the teacher's action."""

import gymnasium
import numpy as np


def imitate(steps, weight=1.0):
    error = steps.output - steps.info["teacher"]
    return weight * error[steps.valid].square().mean()


def swing_up(cosine, sine, speed):
    """Pumps energy in until the pendulum is near the top, then balances it. On the scale −1 to 1."""
    if cosine > 0.85:
        torque = -5 * sine - speed
    else:
        lacking_energy = 15 * (1 - cosine) - speed**2 / 2
        torque = lacking_energy * (1 if speed >= 0 else -1)
    return np.clip([torque], -1, 1)


class Taught(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(gymnasium.make("Pendulum-v1"))

    def reset(self, *, seed=None, options=None):
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, info | {"teacher": swing_up(*observation)}

    def step(self, action):
        observation, *outcome, info = self.env.step(action)
        return observation, *outcome, info | {"teacher": swing_up(*observation)}
