"""The features that a step must update. They lie side by side in slots, so that the update is one short SIMD loop.

A feature's numbers are either at home, in the learner's memory, or in its slot, and the other place holds zeros.
Those at home all have the last slot, which stays empty. So a weight is the sum of the two, with no branch to guess.
"""

from typing import NamedTuple

import numpy as np

from rlrun.core.jit import borrowing
from rlrun.core.types import Array

NEGLIGIBLE = 1e-5
"""A feature goes home once its traces are this share of the largest."""
EXACT_UP_TO = 1024
"""With no more features than this, only a trace of zero counts as negligible."""
STRIDE = 16


class Store(NamedTuple):
    home_kf: Array
    awake_vs: Array
    """A row for each vector, with those that have a home first, and then for x and x′."""
    slot_f: Array
    feature_s: Array
    lasting: int
    vectors: int


@borrowing
def whole_strides(count: int) -> int:
    """SIMD takes empty slots sooner than a loop's end takes single ones."""
    return (count + STRIDE - 1) & -STRIDE


@borrowing
def weight_of(feature: int, store: Store) -> float:
    return store.home_kf[0, feature] + store.awake_vs[0, store.slot_f[feature]]  # type: ignore[no-any-return]


@borrowing
def wake(feature: int, count: int, store: Store) -> int:
    """Gives the new count."""
    home_kf, awake_vs, slot_f, feature_s, lasting, _ = store
    if slot_f[feature] != len(slot_f):
        return count
    slot = np.uint32(count)
    slot_f[feature], feature_s[slot] = slot, feature
    for row in range(lasting):
        awake_vs[row, slot], home_kf[row, feature] = home_kf[row, feature], 0.0
    return count + 1


@borrowing
def send_home(share: float, count: int, store: Store) -> int:
    """Those whose traces are no more than this share of the largest. Gives the new count."""
    home_kf, awake_vs, slot_f, feature_s, lasting, vectors = store
    # The row of x is free between steps.
    stays_s = awake_vs[vectors]
    for row in range(lasting, vectors if share < 1 else 0):
        largest = 0.0
        for slot in range(count):
            largest = max(largest, abs(awake_vs[row, slot]))
        for slot in range(count):
            stays_s[slot] += abs(awake_vs[row, slot]) > share * largest
    kept = 0
    for slot in range(count):
        feature, place = feature_s[slot], np.uint32(kept)
        stays = stays_s[slot] != 0
        slot_f[feature] = kept if stays else len(slot_f)
        feature_s[place] = feature
        for row in range(vectors):
            if row < lasting:
                home_kf[row, feature] = 0.0 if stays else awake_vs[row, slot]
            awake_vs[row, place] = awake_vs[row, slot]
        kept += stays
    awake_vs[:vectors, kept : whole_strides(count)] = 0.0
    stays_s[:count] = 0.0
    return kept
