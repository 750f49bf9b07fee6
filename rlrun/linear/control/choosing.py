"""The ε-greedy policy. `weight_a` is each action's chance when it explores, and 0 for an illegal one."""

import numpy as np

from rlrun.core.jit import borrowing
from rlrun.core.types import Array


@borrowing
def set_chances(chance_a: Array, actions: int, q_a: Array, weight_a: Array, epsilon: float) -> None:
    """Equally good actions share the greedy one's chance."""
    best = -np.inf
    ties = 0
    for action in range(actions):
        best = max(best, q_a[action] if weight_a[action] else -np.inf)
    for action in range(actions):
        ties += (weight_a[action] > 0) & (q_a[action] == best)
    share = 1 - epsilon if ties == 1 else (1 - epsilon) / ties
    for action in range(actions):
        chance_a[action] = epsilon * weight_a[action] + share * ((weight_a[action] > 0) & (q_a[action] == best))


@borrowing
def drawn(chance_a: Array, actions: int, luck: float) -> int:
    """`luck` is uniform in [0, 1)."""
    chosen = 0
    for action in range(actions):
        chosen = action if (luck >= 0) & (chance_a[action] > 0) else chosen
        luck -= chance_a[action]
    return chosen
