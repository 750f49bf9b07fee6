"""The projected Bellman error."""

import numpy as np

from rlrun.core.types import Array
from rlrun.families.prediction.tasks.task import Task


def rmspbe(task: Task, features_rsf: Array, weights_rkf: Array) -> Array:
    """‖Π(r + γP v − v)‖ under the weighting, for one-step returns, averaged over questions. One for each run."""
    rewards_ks, moves_ksz = task.bellman
    values_rks = weights_rkf @ features_rsf.mT
    root_ks = np.sqrt(task.weighting_ks)
    residual_rks = root_ks * (rewards_ks + np.einsum("ksz,rkz->rks", moves_ksz, values_rks) - values_rks)
    distinct_rsf = features_rsf if task.draw_features else features_rsf[:1]
    left_rksf, strength_rkf, _ = np.linalg.svd(root_ks[..., None] * distinct_rsf[:, None], full_matrices=False)
    spanned_rkf = strength_rkf > 1e-10 * strength_rkf[..., :1]
    projected_rkf = (residual_rks[..., None] * left_rksf).sum(axis=2) * spanned_rkf
    return np.asarray(np.linalg.norm(projected_rkf, axis=-1).mean(axis=1))
