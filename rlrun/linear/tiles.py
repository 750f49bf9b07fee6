"""Tile coding's offsets."""

import numpy as np

from rlrun.core.types import Array


def tile_along(axis: int, fine_t: Array, tilings: int) -> Array:
    """In each tiling, for places that count `tilings` to a tile. An axis has a spare tile to be offset into.

    Offsets are by 1, 3, 5… along the axes, as Sutton and Barto (2018, section 9.5.4) advise.
    """
    offset_n = (2 * axis + 1) * np.arange(tilings) % tilings
    return np.asarray((fine_t[:, None] + offset_n) // tilings)
