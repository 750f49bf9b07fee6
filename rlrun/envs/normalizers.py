"""Gymnasium's normalising wrappers are switched off, and the agent's own running scales do their job.

A wrapper's statistics belong to one copy of the env: no checkpoint, evaluation or exported policy would have them.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from rlrun.core.errors import InputError

_ONLY_REARRANGE = (
    wrappers.DelayObservation,
    wrappers.FilterObservation,
    wrappers.FlattenObservation,
    wrappers.ReshapeObservation,
    wrappers.TimeAwareObservation,
)
_FAR = 1e6


def has_normalizer(layers: list[Any], kind: type) -> bool:
    return any(isinstance(layer, kind) for layer in layers)


def _as_it_is(value: Any) -> Any:
    return value


def switch_off_reward_normalizer(layer: Any, inner: list[Any]) -> None:
    """A clip of normalised rewards goes with it, since it would cut the env's own."""
    if isinstance(layer, wrappers.NormalizeReward):
        layer.step = layer.env.step  # type: ignore[method-assign]
    elif isinstance(layer, gymnasium.RewardWrapper) and has_normalizer(inner, wrappers.NormalizeReward):
        keeps_usual_values = all(layer.reward(value) == value for value in np.linspace(-1, 1, 5))
        if keeps_usual_values or isinstance(layer, wrappers.ClipReward):
            layer.reward = _as_it_is  # type: ignore[assignment, method-assign]


def switch_off_observation_normalizer(layer: Any, inner: list[Any]) -> None:
    """A clip of normalised observations goes with it, since the agent clips too. Other changes to them are refused."""
    if not isinstance(layer, gymnasium.ObservationWrapper) or isinstance(layer, _ONLY_REARRANGE):
        return
    if not isinstance(layer, wrappers.NormalizeObservation):
        if not has_normalizer(inner, wrappers.NormalizeObservation):
            return
        effect = _effect_of(layer)
        if effect == "picks entries":
            return
        if effect != "keeps usual values":
            raise InputError(
                f"{type(layer).__name__} works on what NormalizeObservation gives, whose statistics no checkpoint "
                "or evaluation would have. Put NormalizeObservation after it, or leave that out: rlrun standardises "
                "observations itself."
            )
    layer.observation = _as_it_is  # type: ignore[assignment, method-assign]
    layer.observation_space = layer.env.observation_space


def _effect_of(layer: gymnasium.ObservationWrapper[Any, Any, Any]) -> str:
    """Found by trying it on values of a normalised size, and on far larger ones."""
    space = layer.env.observation_space
    if not isinstance(space, spaces.Box):
        return "unknown"
    usual = np.linspace(-1, 0.9, spaces.flatdim(space), dtype=np.float32).reshape(space.shape)
    try:
        near = np.asarray(layer.observation(usual.copy()), np.float32)
        far = np.asarray(layer.observation(_FAR * usual), np.float32)
    except Exception:
        return "unknown"
    if np.array_equal(near, usual):
        return "keeps usual values"
    if np.isin(near, usual).all() and np.array_equal(far, _FAR * near):
        return "picks entries"
    return "unknown"
