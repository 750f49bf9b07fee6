"""The values that a group learns with, where the config leaves them to its kind of actions."""

from typing import NamedTuple

from rlrun.teams.config import OnPolicyAgent


class Recipe(NamedTuple):
    gamma: float
    lmbda: float
    lr: float
    entropy: float
    epochs: int


_DISCRETE = Recipe(gamma=0.97, lmbda=0.8, lr=2e-3, entropy=0.01, epochs=4)
# Continuous control takes many fine steps, so it looks further ahead, and a body falls if its policy moves in jumps.
_CONTINUOUS = Recipe(gamma=0.99, lmbda=0.9, lr=1e-3, entropy=0.0, epochs=8)


def recipe_for(config: OnPolicyAgent, is_continuous: bool) -> Recipe:
    given = {key: value for key in Recipe._fields if (value := getattr(config, key)) is not None}
    return (_CONTINUOUS if is_continuous else _DISCRETE)._replace(**given)
