"""Softmax exploration: logits from action values, in which the illegal ones are far down."""

import numpy as np

from rlrun.core.types import Array
from rlrun.teams.distribution import IMPOSSIBLE

_POWER_L = np.array([1, 2 / 3, 1 / 3, 0.1])
_WIDEST_FACTOR, _HALVINGS = 3000.0, 9
"""Of the search for a temperature, around the mean gap between an action and the best."""


def softmax(q_endk: Array, epsilon: float, deciding_en: Array) -> Array:
    """Agents stray where their values are close, and keep to a joint action that is seen to pay.

    The copies take turns at four levels of ε: the boldest go on finding what the surest would never try.
    """
    gap_endk = np.where(q_endk > IMPOSSIBLE / 2, q_endk.max(axis=-1, keepdims=True) - q_endk, np.inf)
    gap_rk = gap_endk[deciding_en[..., None] & np.isfinite(gap_endk).any(axis=-1)]
    sharpness_l = sharpness_for(gap_rk, epsilon**_POWER_L)
    return np.asarray(-gap_endk * np.resize(sharpness_l, len(gap_endk))[:, None, None, None])


def sharpness_for(gap_rk: Array, epsilon_l: Array) -> Array:
    """For each ε, one over the temperature at which these choices leave their best as often as ε-greedy ones would."""
    is_legal_rk = np.isfinite(gap_rk)
    mean_gap = gap_rk[is_legal_rk].sum() / max(is_legal_rk.sum(), 1) + 1e-12
    wanted_l = len(gap_rk) * (1 - epsilon_l) + epsilon_l * (1 / is_legal_rk.sum(axis=-1)).sum()
    sharpness_l, factor = np.full(len(epsilon_l), 1 / mean_gap), _WIDEST_FACTOR
    for _ in range(_HALVINGS):
        factor **= 0.5
        best_chance_lr = 1 / np.exp(-gap_rk * sharpness_l[:, None, None]).sum(axis=-1)
        sharpness_l *= np.where(best_chance_lr.sum(axis=-1) < wanted_l, factor, 1 / factor)
    return sharpness_l
