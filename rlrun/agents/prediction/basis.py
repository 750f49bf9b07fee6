"""The basis in which a question is learned.

Every rule is built from dot products and sums of feature vectors, so rotating the features rotates
the weights and changes nothing else. That is used twice. Directions that no visited state's features
span are dropped: a question of Rooms needs 4 to 10 numbers, not 12. And the rest are turned so that the
squared error is a plain sum, Σ (scaleᵢ wᵢ − offsetᵢ)² + floor, whatever the number of states.

Axes: r run, s state, o original feature, f feature in the basis.
"""

from dataclasses import dataclass

import numpy as np

from rlrun.core.types import Array


@dataclass(frozen=True)
class Basis:
    axes_rof: Array
    """Maps weights in the basis to weights of the original features."""
    floor_r: Array
    scale_rf: Array
    offset_rf: Array


def find_basis(features_rso: Array, seen_s: Array, weighting_s: Array, values_s: Array) -> Basis:
    _, strength_rf, spanning_rfo = np.linalg.svd(features_rso[:, seen_s], full_matrices=False)
    spanned_rf = strength_rf > 1e-12 * strength_rf[:, :1]
    size = max(1, spanned_rf.sum(axis=1).max())
    axes_rof = (spanning_rfo * spanned_rf[..., None])[:, :size].mT
    root_s = np.sqrt(weighting_s)
    left_rsf, scale_rf, turn_rff = np.linalg.svd(root_s[:, None] * features_rso @ axes_rof, full_matrices=False)
    offset_rf = (root_s * values_s) @ left_rsf
    unreachable_rs = root_s * values_s - np.einsum("rsf,rf->rs", left_rsf, offset_rf)
    return Basis(axes_rof @ turn_rff.mT, np.square(unreachable_rs).sum(axis=1), scale_rf, offset_rf)
