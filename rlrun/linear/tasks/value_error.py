"""Bases in which the error against the true values is cheap to find at every step.

Most rules are built from dot products and sums of feature vectors, so rotating the features rotates
the weights and changes nothing else. That is used twice. Directions that no visited state's features
span are dropped: a question of Rooms needs 4 to 10 numbers, not 12. And the rest are turned so that the
squared error is a plain sum, Σ (scaleᵢ wᵢ − offsetᵢ)² + floor, whatever the number of states.

Where no state has two features, as in a table or under aggregation, it is such a sum already. Otherwise a rule that
works feature by feature keeps the features as they are, and its error takes a product with a matrix.
"""

import numpy as np
from scipy import sparse

from rlrun.core.types import Array
from rlrun.linear.basis import Axes, Basis
from rlrun.linear.tasks.chains import Sparse


def _basis(axes: Axes | None, floor_r: Array, offset_ru: Array, scale: Array) -> Basis:
    """`scale` is shaped (r, u) for a plain sum, and else (r, u, u)."""
    is_sum = scale.ndim == 2

    def error_of(weights_rgu: Array) -> Array:
        reached_rgu = weights_rgu * scale[:, None] if is_sum else np.einsum("rgf,ruf->rgu", weights_rgu, scale)
        return np.asarray(np.sqrt(np.square(reached_rgu - offset_ru[:, None]).sum(axis=-1) + floor_r[:, None]))

    error_ry = np.ascontiguousarray(np.column_stack([floor_r, offset_ru, scale.reshape(len(scale), -1)]))
    return Basis(scale.shape[-1], axes, error_of, "sum" if is_sum else "matrix", error_ry)


def never_overlap(features_sf: Sparse) -> bool:
    return bool(np.diff(features_sf.indptr).max() <= 1)


def span_of(features_sf: Sparse, weighting_s: Array) -> Array | Sparse:
    """Orthonormal columns, or zeros, that span the weighted features. Their units play no part."""
    weighted_sf = sparse.diags_array(np.sqrt(weighting_s)) @ features_sf
    length_f = np.sqrt((weighted_sf**2).sum(axis=0))
    weighted_sf = weighted_sf @ sparse.diags_array(1 / np.where(length_f > 0, length_f, 1))
    if never_overlap(features_sf):
        return weighted_sf
    left_sf, strength_f, _ = np.linalg.svd(weighted_sf.toarray(), full_matrices=False)
    return left_sf * (strength_f > 1e-10 * strength_f[0])


def _fit(features_rsu: Array, weighting_s: Array, values_s: Array) -> tuple[Array, Array, Array, Array]:
    """The floor, the offsets and the scales of the squared error, and the rotation in which they hold."""
    root_s = np.sqrt(weighting_s)
    left_rsu, scale_ru, turn_ruu = np.linalg.svd(root_s[:, None] * features_rsu, full_matrices=False)
    offset_ru = (root_s * values_s) @ left_rsu
    unreachable_rs = root_s * values_s - np.einsum("rsu,ru->rs", left_rsu, offset_ru)
    return np.square(unreachable_rs).sum(axis=1), offset_ru, scale_ru, turn_ruu


def turned_basis(features_rsf: Array, seen_s: Array, weighting_s: Array, values_s: Array, unitless: bool) -> Basis:
    """If `unitless`, each feature is first divided by its largest size, which no step size would allow."""
    unit_r1f = np.abs(features_rsf[:, seen_s]).max(axis=1, keepdims=True) if unitless else np.ones((1, 1, 1))
    unit_r1f[unit_r1f == 0] = 1
    features_rsf = features_rsf / unit_r1f
    _, strength_ru, spanning_ruf = np.linalg.svd(features_rsf[:, seen_s], full_matrices=False)
    spanned_ru = strength_ru > 1e-12 * strength_ru[:, :1]
    size = int(max(1, spanned_ru.sum(axis=1).max()))
    axes_rfu = (spanning_ruf * spanned_ru[..., None])[:, :size].mT
    floor_r, offset_ru, scale_ru, turn_ruu = _fit(features_rsf @ axes_rfu, weighting_s, values_s)
    axes_rfu = axes_rfu @ turn_ruu.mT
    return _basis(Axes(axes_rfu / unit_r1f.mT, axes_rfu * unit_r1f.mT), floor_r, offset_ru, scale_ru)


def plain_basis(features_rsf: Array, weighting_s: Array, values_s: Array) -> Basis:
    size = features_rsf.shape[-1]
    floor_r, offset_ru, scale_ru, turn_ruf = _fit(features_rsf, weighting_s, values_s)
    lacking = (0, 0), (0, size - scale_ru.shape[1])
    scale_rff = np.pad(scale_ru[..., None] * turn_ruf, (*lacking, (0, 0)))
    return _basis(None, floor_r, np.pad(offset_ru, lacking), scale_rff)


def separate_basis(features_sf: Sparse, weighting_s: Array, values_s: Array) -> Basis:
    """For features that never overlap."""
    scale_f = np.sqrt(weighting_s @ features_sf**2)
    divisor_f = np.where(scale_f > 0, scale_f, 1)
    offset_f = (weighting_s * values_s) @ features_sf / divisor_f
    floor = weighting_s @ np.square(values_s - features_sf @ (offset_f / divisor_f))
    return _basis(None, np.array([floor]), offset_f[None], scale_f[None])
