"""A random walk along a row of states, from the middle to an end. Action 0 is left, and 1 is right."""

import numpy as np
from scipy import sparse

from rlrun.core.machine import require_memory
from rlrun.linear.env_config import RandomWalkConfig
from rlrun.linear.tasks.chains import Sparse
from rlrun.linear.tasks.task import Outcomes, Task


def _features(kind: str, count: int) -> Sparse:
    """Those of Sutton et al. (2009), each of length 1."""
    if kind == "tabular":
        return sparse.eye_array(count, format="csr")
    require_memory(64 * count**2, f"env.features={kind}", "Lower env.states, or set env.groups.")
    size = count // 2 + 1
    features = 1 - np.eye(count) if kind == "inverted" else np.tri(count, size) - np.tri(count, size, -size)
    return sparse.csr_array(features / np.linalg.norm(features, axis=1, keepdims=True))


def random_walk(config: RandomWalkConfig) -> Task:
    states, groups, middle = config.states, config.groups or config.states, config.states // 2
    require_memory(800 * states * config.jump, "The walk", "Lower env.states or env.jump.")
    state_x, action_x, stride_x = np.indices((states, 2, config.jump)).reshape(3, -1)
    reached_x = state_x + (2 * action_x - 1) * (stride_x + 1)
    reward_x = (reached_x >= states) - 1.0 * (reached_x < 0)
    ends_x, chance_x = reward_x != 0, np.full(len(state_x), 1 / config.jump)
    outcomes = Outcomes(
        state_x,
        action_x,
        np.where(ends_x, middle, reached_x),
        chance_x,
        reward_x[:, None],
        1.0 - ends_x[:, None],
        ends_x,
    )
    behavior_sa, target_sa = (np.tile([1 - right, right], (states, 1)) for right in (config.behavior, config.target))
    return Task(
        outcomes.only(behavior_sa[state_x, action_x] > 0).in_order(),
        _features(config.features, groups)[np.arange(states) * groups // states],
        behavior_sa,
        target_sa[None],
        1.0 * (np.arange(states) == middle),
    )
