"""Gymnasium spaces: as flat vectors for networks, and as plain values for checkpoints."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import InputError
from rlrun.core.types import Array, State

Space = spaces.Space[Any]
MAX_CHOICES = 4096


def describe_space(space: Space) -> State:
    if isinstance(space, spaces.Box):
        return {"type": "Box", "low": space.low, "high": space.high}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "shape": list(space.shape)}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "parts": [describe_space(part) for part in space]}
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "keys": list(space), "parts": [describe_space(p) for p in space.values()]}
    raise InputError(
        f"The space {space} is not supported. Valid: Box, Discrete, MultiDiscrete, MultiBinary, Tuple, Dict."
    )


def rebuild_space(state: State) -> Space:
    parts = [rebuild_space(part) for part in state.get("parts", [])]
    match state["type"]:
        case "Box":
            return spaces.Box(state["low"], state["high"], state["low"].shape, state["low"].dtype)
        case "Discrete":
            return spaces.Discrete(state["n"], start=state["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(state["nvec"], start=state["start"])
        case "MultiBinary":
            return spaces.MultiBinary(state["shape"])
        case "Tuple":
            return spaces.Tuple(parts)
    return spaces.Dict(list(zip(state["keys"], parts, strict=True)))


def leaves(space: Space) -> list[Space]:
    """The simple spaces within `space`, in the order in which they are flattened."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
        return [leaf for part in parts for leaf in leaves(part)]
    return [space]


class ObservationCodec:
    """Observations as float32 vectors: boxes flattened, discrete values one-hot."""

    def __init__(self, space: Space) -> None:
        self.description = describe_space(space)
        self.space = space
        self.size: int = spaces.flatdim(space)
        self.is_real = np.concatenate(
            [np.full(spaces.flatdim(leaf), isinstance(leaf, spaces.Box)) for leaf in leaves(space)]
        )

    def encode(self, observation: Any) -> Array:
        try:
            vector = np.asarray(spaces.flatten(self.space, observation), dtype=np.float32)
            if vector.shape == (self.size,):
                return vector
        except (IndexError, KeyError, TypeError, ValueError):
            pass
        raise ValueError(f"The observation {observation!r} is not in {self.space}.")


class ActionCodec:
    """A network's actions are in [-1, 1] for a box, so that its bounds do not matter, and else one-hot."""

    def __init__(self, space: Space) -> None:
        self.description = describe_space(space)
        self.space = space
        self.discrete = not isinstance(space, spaces.Box)
        if isinstance(space, spaces.Box) and space.is_bounded() and np.issubdtype(space.dtype, np.floating):
            low, high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
            self.centre, self.radius = (high + low) / 2, (high - low) / 2
            self.size = low.size
        elif isinstance(space, spaces.Discrete):
            self.size = int(space.n)
        elif isinstance(space, spaces.MultiDiscrete) and math.prod(space.nvec.ravel().tolist()) <= MAX_CHOICES:
            self.size = int(space.nvec.prod())
        else:
            raise InputError(
                f"The action space {space} is not supported. Valid: a Box of floats with finite bounds, "
                f"Discrete, or MultiDiscrete with up to {MAX_CHOICES} combinations."
            )

    def decode(self, action: Array) -> Any:
        space = self.space
        if isinstance(space, spaces.Box):
            scaled = (self.centre + self.radius * action).reshape(space.shape).astype(space.dtype)
            return np.minimum(np.maximum(scaled, space.low), space.high)
        if isinstance(space, spaces.MultiDiscrete):
            choices = np.unravel_index(action.argmax(), space.nvec.ravel())
            return (np.reshape(choices, space.shape) + space.start).astype(space.dtype)
        assert isinstance(space, spaces.Discrete)
        return int(action.argmax() + space.start)

    def random(self, rng: np.random.Generator) -> Array:
        if self.discrete:
            return np.asarray(np.arange(self.size) == rng.integers(self.size), np.float32)
        return rng.uniform(-1, 1, self.size).astype(np.float32)
