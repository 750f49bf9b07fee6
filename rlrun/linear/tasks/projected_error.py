"""The projected Bellman error."""

import numpy as np
from scipy import sparse

from rlrun.core.types import Array
from rlrun.linear.tasks.chains import Sparse
from rlrun.linear.tasks.task import Task
from rlrun.linear.tasks.value_error import never_overlap


def _span_of(features_sf: Sparse, weighting_s: Array) -> Array | Sparse:
    """Orthonormal columns, or zeros, that span the weighted features. Their units play no part."""
    weighted_sf = sparse.diags_array(np.sqrt(weighting_s)) @ features_sf
    length_f = np.sqrt((weighted_sf**2).sum(axis=0))
    weighted_sf = weighted_sf @ sparse.diags_array(1 / np.where(length_f > 0, length_f, 1))
    if never_overlap(features_sf):
        return weighted_sf
    left_sf, strength_f, _ = np.linalg.svd(weighted_sf.toarray(), full_matrices=False)
    return left_sf * (strength_f > 1e-10 * strength_f[0])


class ProjectedError:
    """‖Π(r + γP v − v)‖ under the weighting, for one-step returns, averaged over questions."""

    def __init__(self, task: Task, features: list[Sparse]) -> None:
        self._task = task
        self._spans = [
            [_span_of(features_sf, weighting_s) for features_sf in features] for weighting_s in task.weighting_ks
        ]

    def __call__(self, values_ksr: Array) -> Array:
        errors_kr = []
        for (rewards_s, moves_sz), weighting_s, spans, values_sr in zip(
            self._task.bellman, self._task.weighting_ks, self._spans, values_ksr, strict=True
        ):
            residual_sr = np.sqrt(weighting_s)[:, None] * (rewards_s[:, None] + moves_sz @ values_sr - values_sr)
            shares = np.split(residual_sr, len(spans), axis=1)
            errors_kr.append(
                np.linalg.norm(np.hstack([span.T @ own for span, own in zip(spans, shares, strict=True)]), axis=0)
            )
        return np.asarray(np.mean(errors_kr, axis=0))
