"""How an observation differs from its space."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlrun.envs.pictures import find_pictures
from rlrun.envs.spaces import ObservationCodec, Part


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
        name = "observation" + "".join(f"[{key!r}]" for key in part.path)
        if found := _flaw(part, observation, place in pictures):
            flaws[name] = Flaw(f"The env's {name} {found[0]}, but its observation_space says {part.space}.", found[1])
    if isinstance(codec.space, spaces.Dict) and isinstance(observation, dict):
        for key in observation.keys() - codec.space.keys():
            flaws[str(key)] = Flaw(f"The env's observation has {key!r}, which its observation_space lacks.", False)
    return flaws
