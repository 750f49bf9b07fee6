"""Running moments as formats 1 and 2 stored them: an entry varied if its deviation was above a fixed floor."""

import numpy as np

from rlrun.core.types import State


def upgrade_moments(state: State, floor: float = 1e-8) -> State:
    """The same entries count as varying, so that networks get the inputs that they learned from."""
    deviation = np.sqrt(state["variance"])
    deviation = np.where(deviation > floor, deviation, 0.0)
    # So fine that rounding does not explain a deviation above the floor, however large the mean.
    precision = 1e-8 / (4 * np.maximum(np.abs(state["mean"]), 1.0))
    return {"count": state["count"], "mean": state["mean"], "deviation": deviation, "precision": precision}
