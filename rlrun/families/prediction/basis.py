"""The basis in which a question is learned.

Every rule is built from dot products and sums of feature vectors, so rotating the features rotates
the weights and changes nothing else. That is used twice. Directions that no visited state's features
span are dropped: a question of Rooms needs 4 to 10 numbers, not 12. And the rest are turned so that the
squared error is a plain sum, Σ (scaleᵢ wᵢ − offsetᵢ)² + floor, whatever the number of states.
"""

from dataclasses import dataclass

import numpy as np

from rlrun.core.types import Array


@dataclass(frozen=True)
class Basis:
    axes_rfu: Array
    """Maps weights in the basis to weights of the original features."""
    floor_r: Array
    scale_ru: Array
    offset_ru: Array


def find_basis(features_rsf: Array, seen_s: Array, weighting_s: Array, values_s: Array) -> Basis:
    _, strength_ru, spanning_ruf = np.linalg.svd(features_rsf[:, seen_s], full_matrices=False)
    spanned_ru = strength_ru > 1e-12 * strength_ru[:, :1]
    size = max(1, spanned_ru.sum(axis=1).max())
    axes_rfu = (spanning_ruf * spanned_ru[..., None])[:, :size].mT
    root_s = np.sqrt(weighting_s)
    left_rsu, scale_ru, turn_ruu = np.linalg.svd(root_s[:, None] * features_rsf @ axes_rfu, full_matrices=False)
    offset_ru = (root_s * values_s) @ left_rsu
    unreachable_rs = root_s * values_s - np.einsum("rsu,ru->rs", left_rsu, offset_ru)
    return Basis(axes_rfu @ turn_ruu.mT, np.square(unreachable_rs).sum(axis=1), scale_ru, offset_ru)
