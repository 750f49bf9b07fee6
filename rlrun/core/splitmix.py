"""SplitMix64 (Steele, Lea and Flood 2014) for compiled code: a stream's whole state is one integer."""

import numpy as np

from rlrun.core.jit import borrowing
from rlrun.core.types import Array


@borrowing
def uniform(streams: Array, index: int) -> float:
    """The next number in [0, 1) of stream `index`."""
    streams[index] += np.uint64(0x9E3779B97F4A7C15)
    bits = streams[index]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
