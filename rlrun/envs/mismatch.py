"""How an observation differs from its space."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlrun.core.stats import pooled_moments
from rlrun.core.types import Array
from rlrun.envs.pictures import find_pictures
from rlrun.envs.spaces import ObservationCodec, Part, Space, name_of, parts_of

_LEAST_REAL_CHANGE = 1e-15
_LARGE_OFFSET = 1e3


class Flaw(NamedTuple):
    message: str
    is_fatal: bool
    """True if training would go wrong; else it is only worth a warning."""


def _flaw(part: Part, observation: Any, is_picture: bool) -> tuple[str, bool] | None:
    try:
        value = np.asarray(part.within(observation))
    except (IndexError, KeyError, TypeError, ValueError, RuntimeError):
        return "is missing, or is not an array", True
    if value.dtype.kind not in "biuf":
        return f"is {value!r:.60}, which holds no numbers", True
    if value.squeeze().shape != np.empty(part.shape, bool).squeeze().shape:
        return f"has shape {value.shape}", is_picture or value.size != np.prod(part.shape)
    value, space = value.reshape(part.shape), part.space
    if not np.isfinite(value).all():
        return None
    if part.dtype.kind != "f" and not np.array_equal(value.astype(part.dtype), value):
        return f"holds values that {part.dtype} cannot, such as {value[value.astype(part.dtype) != value][0]}", True
    if part.is_index:
        return None if part.holds_indices(value) else (f"is {value}", True)
    low, high = (space.low, space.high) if isinstance(space, spaces.Box) else (0, 1)
    outside = ((value < low) & ~np.isclose(value, low)) | ((value > high) & ~np.isclose(value, high))
    return (f"goes out of bounds, to {value[outside][0]:.6g}", False) if outside.any() else None


def flaws_in(codec: ObservationCodec, observation: Any) -> dict[str, Flaw]:
    """By the name of the part."""
    flaws, pictures = {}, find_pictures(codec.space)
    for place, part in enumerate(codec.parts):
        name = name_of(part)
        if found := _flaw(part, observation, place in pictures):
            flaws[name] = Flaw(f"The env's {name} {found[0]}, but its observation_space says {part.space}.", found[1])
    if isinstance(codec.space, spaces.Dict) and isinstance(observation, dict):
        for key in observation.keys() - codec.space.keys() - {"action_mask"}:
            flaws[str(key)] = Flaw(f"The env's observation has {key!r}, which its observation_space lacks.", False)
    return flaws


def lost_in_float32(mean: Array, spread: Array) -> Array:
    """Which entries float32 would ruin: they are too large for it, or vary only far down a large offset."""
    limits = np.finfo(np.float32)
    size = np.abs(mean)
    is_drowned = (spread > _LEAST_REAL_CHANGE * size) & (spread < float(limits.eps) * size) & (size > _LARGE_OFFSET)
    return np.asarray(is_drowned | (size > float(limits.max)))


class PrecisionWatch:
    """Notices an env that declares float32, but gives values whose changes only float64 shows."""

    def __init__(self, space: Space) -> None:
        boxes = [part for part in parts_of(space) if isinstance(part.space, spaces.Box)]
        self._parts = [part for part in boxes if part.space.dtype == np.float32]
        self._seen: list[list[Array]] = [[] for _ in self._parts]

    def note(self, observation: Any) -> None:
        for part, seen in zip(self._parts, self._seen, strict=True):
            value = np.ravel(part.within(observation))
            if value.dtype != np.float32:
                seen.append(value)

    def flaws(self) -> list[Flaw]:
        message = "The env's {} has values that float32 cannot tell apart, but its observation_space says {}."
        return [
            Flaw(f"{message.format(name_of(part), part.space)} Give that dtype=np.float64.", True)
            for part, seen in zip(self._parts, self._seen, strict=True)
            if seen and lost_in_float32(*pooled_moments(seen)).any()
        ]
