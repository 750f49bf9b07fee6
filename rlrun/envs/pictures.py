"""Which parts of an observation are pictures, and which of their axes are rows and columns."""

import numpy as np
from gymnasium import spaces

from rlrun.envs.spaces import Space, parts_of

SMALLEST_SIDE = 7
Plane = tuple[int, int]
"""The axes of a picture's rows and columns. Its other axes, such as colours and stacked frames, are channels."""


def _plane_of(shape: tuple[int, ...], smallest: int) -> Plane | None:
    """Channels come first or last. If both would do: the square reading, then the larger one, then channels last."""
    last = len(shape) - 1
    readings = [(last - 2, last - 1), (last - 1, last)] if last > 1 else [(0, 1)]
    valid = [(rows, columns) for rows, columns in readings if min(shape[rows], shape[columns]) >= smallest]
    return max(
        valid, key=lambda axes: (shape[axes[0]] == shape[axes[1]], shape[axes[0]] * shape[axes[1]]), default=None
    )


def _is_plainly_a_picture(space: Space) -> bool:
    """Two axes of arbitrary floats are more likely a table, or a stack of vectors."""
    if not isinstance(space, spaces.Box) or len(space.shape) > 2 or space.dtype.kind != "f":
        return True
    return bool(np.all(space.low == 0) and (np.all(space.high == 1) or np.all(space.high == 255)))


def find_pictures(space: Space, guess: bool = False, smallest: int = SMALLEST_SIDE) -> dict[int, Plane]:
    """By their place in `parts_of(space)`. With `guess`, any grid counts if nothing is plainly a picture."""
    plain, grids = {}, {}
    for place, part in enumerate(parts_of(space)):
        is_array = isinstance(part.space, spaces.Box | spaces.MultiBinary) and 2 <= len(part.shape) <= 4
        if is_array and (plane := _plane_of(part.shape, smallest)):
            grids[place] = plane
            if _is_plainly_a_picture(part.space):
                plain[place] = plane
    return plain or (grids if guess else {})
