"""The learned values over a state of two dimensions."""

import numpy as np

from rlrun.core.types import Array
from rlrun.linear.control.coding import values_at
from rlrun.linear.control.worlds import World

_MOST_POINTS = 64


def value_map(world: World, weight_rf: Array) -> dict[str, Array]:
    """The best action's value, by the repetitions' mean weights. Empty unless the states form a plane."""
    coding, weight_fa = world.coding, weight_rf.mean(axis=0).reshape(-1, world.actions)
    if world.map_shape:
        rows, columns = world.map_shape
        seen_yxd = np.arange(rows * columns, dtype=float).reshape(rows, columns, 1)
        # Its first row is at the top.
        x, y = np.arange(columns), -np.arange(rows)
    elif len(coding.low_d) == 2:
        spans = zip(coding.low_d, coding.scale_d, np.ptp(coding.row_d2, axis=1), strict=True)
        x, y = (low + np.linspace(0, rows, min(rows + 1, _MOST_POINTS)) / scale for low, scale, rows in spans)
        seen_yxd = np.stack(np.meshgrid(x, y), axis=-1)
    else:
        return {}
    q_yxa = np.array([[values_at(coding, seen_d, weight_fa) for seen_d in row] for row in seen_yxd])
    return {"values": q_yxa.max(axis=-1), "values_x": x, "values_y": y}
