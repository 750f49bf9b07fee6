"""The values that a group learns with, where the config leaves them to its kind of actions."""

from typing import NamedTuple

import numpy as np

from rlrun.core.types import Array
from rlrun.teams.config import OnPolicyAgent


class Recipe(NamedTuple):
    gamma: float
    lmbda: float
    lr: float
    entropy: float
    epochs: int
    anneal_entropy: bool = False

    def bonus(self, lr_share: float) -> Array:
        """The entropy's weight, for a compiled function."""
        return np.array(self.entropy * (lr_share if self.anneal_entropy else 1), np.float32)


_DISCRETE = Recipe(gamma=0.97, lmbda=0.9, lr=3e-3, entropy=0.003, epochs=4)
# A policy that grows sure of itself stops showing its rival the moves that a stranger would make.
_SELF_PLAY = Recipe(gamma=0.97, lmbda=0.8, lr=2e-3, entropy=0.1, epochs=4)
# Continuous control takes many fine steps, so it looks further ahead, and a body falls if its policy moves in jumps.
_CONTINUOUS = Recipe(gamma=0.99, lmbda=0.9, lr=1e-3, entropy=0.0, epochs=8)


def recipe_for(config: OnPolicyAgent, is_continuous: bool, is_self_play: bool) -> Recipe:
    given = {key: value for key in Recipe._fields if (value := getattr(config, key)) is not None}
    return (_CONTINUOUS if is_continuous else _SELF_PLAY if is_self_play else _DISCRETE)._replace(**given)
