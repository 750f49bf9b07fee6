"""Collision, Baird's counterexample, Boyan's chain and the random walk."""

import numpy as np
from scipy import sparse

from rlrun.core.machine import require_memory
from rlrun.core.types import Array, Rng
from rlrun.linear.env_config import RandomWalkConfig
from rlrun.linear.tasks.chains import Sparse
from rlrun.linear.tasks.checks import build_task
from rlrun.linear.tasks.task import Outcomes, Task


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
    tables = {"transitions": transitions, "rewards": rewards, "discount": discount, "features": np.zeros((8, 6))}
    policies = {"behavior": [[1, 0]] * 4 + [[0.5, 0.5]] * 4, "target": [[1, 0]] * 8, "start": start}
    return build_task(tables | policies, draw_features=_three_of_six, stated_xi=(1, 2))


def baird() -> Task:
    """As in Sutton and Barto (2018), section 11.2. Action 0 is dashed, and 1 is solid."""
    transitions = np.tile([[1 / 6] * 6 + [0], [0] * 6 + [1]], (7, 1, 1))
    features = np.c_[2 * np.eye(7), np.ones(7)]
    features[6, 6:] = 1, 2
    tables = {"transitions": transitions, "rewards": 0 * transitions, "discount": 0.99, "features": features}
    policies = {"behavior": [[6 / 7, 1 / 7]] * 7, "target": [[0, 1]] * 7, "start": [1 / 7] * 7}
    return build_task(tables | policies | {"initial_weights": [1, 1, 1, 1, 1, 1, 10, 1]})


def boyan() -> Task:
    """Boyan (2002): from state 12 down to 0, one or two at a time."""
    outcomes = [[state, 0, state - stride, 0.5, -3, 1] for state in range(2, 13) for stride in (1, 2)]
    outcomes += [[1, 0, 0, 1, -2, 1], [0, 0, 12, 1, 0, 0]]
    features = np.maximum(0, 1 - np.abs(np.arange(13)[:, None] - [12, 8, 4, 0]) / 4)
    policies = {"behavior": np.ones((13, 1)), "target": np.ones((13, 1)), "start": np.eye(13)[12]}
    return build_task({"outcomes": outcomes, "features": features} | policies)


def _walk_features(kind: str, count: int) -> Sparse:
    """Those of Sutton et al. (2009), each of length 1."""
    if kind == "tabular":
        return sparse.eye_array(count, format="csr")
    require_memory(64 * count**2, f"env.features={kind}", "Lower env.states, or set env.groups.")
    size = count // 2 + 1
    features = 1 - np.eye(count) if kind == "inverted" else np.tri(count, size) - np.tri(count, size, -size)
    return sparse.csr_array(features / np.linalg.norm(features, axis=1, keepdims=True))


def random_walk(config: RandomWalkConfig) -> Task:
    """Along a row of states, from the middle to an end. Action 0 is left, and 1 is right."""
    states = config.states
    groups = config.groups or states
    require_memory(800 * states * config.jump, "The walk", "Lower env.states or env.jump.")
    state_x, action_x, stride_x = np.indices((states, 2, config.jump)).reshape(3, -1)
    reached_x = state_x + (2 * action_x - 1) * (stride_x + 1)
    reward_x = (reached_x >= states) - 1.0 * (reached_x < 0)
    ends_x = reward_x != 0
    reached_x[ends_x] = states // 2
    chance_x = np.full(len(state_x), 1 / config.jump)
    outcomes = Outcomes(state_x, action_x, reached_x, chance_x, reward_x[:, None], 1.0 - ends_x[:, None], ends_x)
    behavior_sa, target_sa = (np.tile([1 - right, right], (states, 1)) for right in (config.behavior, config.target))
    features_sf = _walk_features(config.features, groups)[np.arange(states) * groups // states]
    taken = outcomes.only(behavior_sa[state_x, action_x] > 0).in_order()
    return Task(taken, features_sf, behavior_sa, target_sa[None], 1.0 * (np.arange(states) == states // 2))
