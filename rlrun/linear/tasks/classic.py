"""Collision, Baird's counterexample and Boyan's chain."""

import numpy as np

from rlrun.core.types import Array, Rng
from rlrun.linear.tasks.checks import build_task
from rlrun.linear.tasks.task import Task


def _three_of_six(rng: Rng) -> Array:
    return rng.permuted(np.tile([1.0, 1, 1, 0, 0, 0], (8, 1)), axis=1)


def collision() -> Task:
    """Ghiassian and Sutton (2021): drive forward into a wall, under a behaviour that may turn away."""
    forward, turn = 0, 1
    start = np.array([0.25] * 4 + [0] * 4)
    transitions, rewards, discount = np.zeros((3, 8, 2, 8))
    transitions[:, turn] = transitions[7, forward] = start
    transitions[:7, forward] = np.eye(8)[1:]
    rewards[7, forward] = 1
    discount[:7, forward] = 0.9
    tables = {
        "transitions": transitions,
        "rewards": rewards,
        "discount": discount,
        "features": np.zeros((8, 6)),
        "behavior": [[1, 0]] * 4 + [[0.5, 0.5]] * 4,
        "target": [[1, 0]] * 8,
        "start": start,
    }
    return build_task(tables, draw_features=_three_of_six, stated_xi=(1, 2))


def baird() -> Task:
    """As in Sutton and Barto (2018), section 11.2. Action 0 is dashed, and 1 is solid."""
    transitions, features = np.zeros((7, 2, 7)), np.zeros((7, 8))
    transitions[:, 0, :6], transitions[:, 1, 6] = 1 / 6, 1
    features[:6, :6], features[:6, 7], features[6, 6:] = 2 * np.eye(6), 1, (1, 2)
    return build_task(
        {
            "transitions": transitions,
            "rewards": np.zeros_like(transitions),
            "discount": 0.99,
            "features": features,
            "behavior": [[6 / 7, 1 / 7]] * 7,
            "target": [[0, 1]] * 7,
            "start": [1 / 7] * 7,
            "initial_weights": [1, 1, 1, 1, 1, 1, 10, 1],
        }
    )


def boyan() -> Task:
    """Boyan (2002): from state 12 down to 0, one or two at a time."""
    transitions, rewards, discount = np.zeros((13, 1, 13)), np.full((13, 1, 13), -3.0), np.ones((13, 1, 13))
    for state in range(2, 13):
        transitions[state, 0, state - 2 : state] = 0.5
    transitions[1, 0, 0], rewards[1] = 1, -2
    transitions[0, 0, 12], rewards[0], discount[0] = 1, 0, 0
    return build_task(
        {
            "transitions": transitions,
            "rewards": rewards,
            "discount": discount,
            "features": np.maximum(0, 1 - np.abs(np.arange(13)[:, None] - [12, 8, 4, 0]) / 4),
            "behavior": np.ones((13, 1)),
            "target": np.ones((13, 1)),
            "start": np.eye(13)[12],
        }
    )
