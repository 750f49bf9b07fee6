"""Gymnasium spaces: as arrays for networks, and as plain values for checkpoints."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import InputError
from rlrun.core.types import Array, State

Space = spaces.Space[Any]
Observation = list[Array]
"""An array for each of `parts_of` its space, in that part's own shape and type."""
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


@dataclass(frozen=True)
class Part:
    """A simple space within an observation's."""

    path: tuple[Any, ...]
    """The keys and indices that lead to it."""
    space: Space

    @property
    def shape(self) -> tuple[int, ...]:
        return self.space.shape or ()

    @property
    def is_index(self) -> bool:
        return isinstance(self.space, spaces.Discrete | spaces.MultiDiscrete)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Its own, but that networks have no use for more than 32 bits of a float."""
        own = np.dtype(np.int64 if self.is_index else self.space.dtype)
        return np.dtype(np.float32) if own.kind == "f" and own.itemsize > 4 else own

    @cached_property
    def outgrows_float32(self) -> bool:
        """True for indices so large that float32 would run neighbours together."""
        space = self.space
        if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            return False
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return bool(np.max(np.abs(space.start) + np.asarray(counts, np.float64)) > 2**24)

    def within(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation


def parts_of(space: Space, path: tuple[Any, ...] = ()) -> list[Part]:
    """In the order in which they are flattened."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        children = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return [part for key, child in children for part in parts_of(child, (*path, key))]
    return [Part(path, space)]


def _nest(space: Space, values: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _nest(child, values) for key, child in space.spaces.items()}
    return tuple(_nest(child, values) for child in space.spaces) if isinstance(space, spaces.Tuple) else next(values)


class ObservationCodec:
    def __init__(self, space: Space) -> None:
        self.description = describe_space(space)
        self.space, self.parts = space, parts_of(space)
        self.size: int = spaces.flatdim(space)

    def encode(self, observation: Any) -> Array:
        """As one float32 vector: boxes flattened, discrete values one-hot."""
        try:
            vector = np.asarray(spaces.flatten(self.space, observation), dtype=np.float32)
            if vector.shape == (self.size,):
                return vector
        except (IndexError, KeyError, TypeError, ValueError):
            pass
        raise ValueError(f"The observation {observation!r} is not in {self.space}.")

    def split(self, observation: Any) -> Observation:
        """Copies, since an env may write its next observation into the same arrays."""
        return [np.array(part.within(observation), part.dtype).reshape(part.shape) for part in self.parts]

    def nest(self, values: list[Any]) -> Any:
        """A value for each part, in the dicts and tuples of the space."""
        return _nest(self.space, iter(values))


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
