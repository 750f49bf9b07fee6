"""Principal components, and how well activity tells conditions and recorded neurons. Rows are samples."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from rlrun.core.types import Array

_FOLDS = 5
_PENALTIES = np.geomspace(1e-6, 1, 7)
"""Of ridge regression, as shares of the largest squared singular value."""


class Components(NamedTuple):
    mean_h: Array
    axis_ph: Array
    share_p: Array
    """Of the variance."""

    def project(self, activity: Array) -> Array:
        return np.asarray((activity - self.mean_h) @ self.axis_ph.T)


def principal_components(activity_jh: Array) -> Components:
    mean_h = activity_jh.mean(axis=0)
    _, singular_p, axis_ph = linalg.svd(activity_jh - mean_h, full_matrices=False)
    variance_p = singular_p**2
    return Components(mean_h, axis_ph, variance_p / (variance_p.sum() or 1))


def _ridge(x: Array, y: Array, new_x: Array, penalties: Array) -> Array:
    """Predictions under each penalty."""
    mean_x, mean_y = x.mean(axis=0), y.mean(axis=0)
    left, singular, right = linalg.svd(x - mean_x, full_matrices=False)
    gains = singular / (singular**2 + penalties[:, None] * (singular[0] ** 2 or 1))
    return np.asarray(((new_x - mean_x) @ right.T * gains[:, None]) @ (left.T @ (y - mean_y)) + mean_y)


def _folds(group_j: Array) -> list[Array]:
    place_j = np.unique(group_j, return_inverse=True)[1] % _FOLDS
    return [place_j == fold for fold in np.unique(place_j)]


def held_out_predictions(x: Array, y: Array, group_j: Array) -> Array:
    """Each row's, by ridge regression on other groups. The penalty too is chosen without its group."""
    predicted = np.empty(y.shape)
    for is_out in _folds(group_j):
        own_x, own_y = x[~is_out], y[~is_out]
        errors = np.zeros(len(_PENALTIES))
        for inner in (fold for fold in _folds(group_j[~is_out]) if not fold.all()):
            guesses = _ridge(own_x[~inner], own_y[~inner], own_x[inner], _PENALTIES)
            errors += np.square(guesses - own_y[inner]).sum(axis=(1, 2))
        predicted[is_out] = _ridge(own_x, own_y, x[is_out], _PENALTIES[[errors.argmin()]])[0]
    return predicted


def held_out_fit(x: Array, y: Array, group_j: Array) -> float:
    """R², over all of y's columns together."""
    total = np.square(y - y.mean(axis=0)).sum()
    return float(1 - np.square(held_out_predictions(x, y, group_j) - y).sum() / total)


def decoding_accuracy(activity_rh: Array, condition_r: Array) -> float:
    """The share of held-out trials that are nearest to their own condition's mean."""
    rank_r = np.empty(len(condition_r), int)
    rank_r[np.argsort(condition_r, kind="stable")] = np.arange(len(condition_r))
    right = 0
    for is_out in _folds(rank_r):
        known = np.unique(condition_r[~is_out])
        centre_kh = np.stack([activity_rh[~is_out & (condition_r == one)].mean(axis=0) for one in known])
        distance_rk = np.square(activity_rh[is_out, None] - centre_kh).sum(axis=-1)
        right += int((known[distance_rk.argmin(axis=1)] == condition_r[is_out]).sum())
    return right / len(condition_r)


def linear_cka(x: Array, y: Array) -> float:
    """Centred kernel alignment (Kornblith et al. 2019): 1 for activity that differs only by rotation and scale."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    scale = linalg.norm(x.T @ x) * linalg.norm(y.T @ y)
    return float(linalg.norm(x.T @ y) ** 2 / scale) if scale else 0.0
