"""Which parts of an observation are pictures, and which of their axes are rows and columns."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from gymnasium import spaces

from rlrun.envs.spaces import Plane as Plane
from rlrun.envs.spaces import Space, parts_of

SMALLEST_SIDE = 7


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


def _frames_in(layers: Sequence[Space]) -> dict[tuple[int, ...], tuple[int, ...]]:
    """For each shape that a wrapper made by stacking, the shape of one frame."""
    frames: dict[tuple[int, ...], tuple[int, ...]] = {}
    for inner, outer in pairwise(reversed(layers)):
        shapes = {part.shape for part in parts_of(inner)}
        inner_parts = {part.path: part.shape for part in parts_of(inner)}
        for part in parts_of(outer):
            frame = part.shape[1:]
            is_stack = inner_parts[part.path] == frame if part.path in inner_parts else frame in shapes
            if part.shape and is_stack:
                frames[part.shape] = frames.get(frame, frame)
    return frames


def _has_columns_of_their_own(space: Space) -> bool:
    """Pixels share their bounds; the entries of a table or of stacked vectors need not."""
    if not isinstance(space, spaces.Box) or len(space.shape) != 2:
        return False
    return bool(np.any(space.low != space.low[0, 0]) or np.any(space.high != space.high[0, 0]))


def find_pictures(
    space: Space, guess: bool = False, smallest: int = SMALLEST_SIDE, beneath: Sequence[Space] | None = None
) -> dict[int, Plane]:
    """By their place in `parts_of(space)`. With `guess`, any grid counts if nothing is plainly a picture.

    For an env that is at hand, `beneath` has the spaces under its wrappers, from the outside in. Stacks of vectors
    and tables are then told from pictures, so store the answer.
    """
    frames = _frames_in([space, *(beneath or [])])
    plain = {}
    grids = {}
    for place, part in enumerate(parts_of(space)):
        frame = frames.get(part.shape, part.shape)
        is_array = isinstance(part.space, spaces.Box | spaces.MultiBinary) and 2 <= len(frame) <= 4
        if is_array and (plane := _plane_of(frame, smallest)):
            stacked = len(part.shape) - len(frame)
            grids[place] = (plane[0] + stacked, plane[1] + stacked)
            is_table = beneath is not None and _has_columns_of_their_own(part.space)
            if _is_plainly_a_picture(part.space) and not is_table:
                plain[place] = grids[place]
    return plain or (grids if guess else {})
