"""`agent.features=cnn`."""

import math
from typing import Any

import keras
import numpy as np
from gymnasium import spaces

from rlrun.envs.pictures import Plane
from rlrun.envs.spaces import Part, Space, parts_of
from rlrun.teams.envs.base import SMALLEST_GRID
from rlrun.teams.framework import Tensor

_LARGE_SIDE, _SMALL_SIDE = 48, 10
layers = keras.layers


def _convolved(part: Part, plane: Plane, picture: Tensor, channels: int, size: int) -> Tensor:
    """A large frame is cut into 4 × 4 patches; strides of 2 then shrink it to a grid of at most 10 × 10."""
    sides = [part.shape[axis] for axis in plane]
    others = [axis for axis in range(len(part.shape)) if axis not in plane]
    picture = layers.Permute([1 + axis for axis in (*plane, *others)])(picture)
    values = layers.Reshape((*sides, math.prod(part.shape) // math.prod(sides)))(picture)
    options: dict[str, Any] = {"activation": "relu", "kernel_initializer": "he_normal", "data_format": "channels_last"}
    if min(sides) >= _LARGE_SIDE:
        values, channels = layers.Conv2D(channels, 4, 4, "same", **options)(values), 2 * channels
    while max(values.shape[1:3]) > _SMALL_SIDE:
        values = layers.Conv2D(channels, 3, 2, "same", **options)(values)
    values = layers.Conv2D(channels, 3, 1, "valid" if min(values.shape[1:3]) > 3 else "same", **options)(values)
    # The norm makes up for a picture's units, such as bytes.
    values = layers.Dense(size)(layers.Flatten(data_format="channels_last")(values))
    return layers.ReLU()(layers.LayerNormalization()(values))


def _vector(part: Part, values: Tensor) -> Tensor:
    flat, space = layers.Reshape((math.prod(part.shape),))(values), part.space
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return flat
    entries = enumerate(zip(np.ravel(space.start).tolist(), np.ravel(part.counts).tolist(), strict=True))
    return keras.ops.concatenate(
        [keras.ops.one_hot(keras.ops.cast(flat[:, i] - start, "int32"), count) for i, (start, count) in entries], 1
    )


class _ByParts(keras.layers.Layer):  # type: ignore[misc]
    """A model that takes a list, for observations that come in dicts and tuples."""

    def __init__(self, parts: list[Part], model: Any) -> None:
        super().__init__()
        self._readers, self._model = [part.within for part in parts], model

    def call(self, observation: Any) -> Tensor:
        return self._model([read(observation) for read in self._readers])


def cnn(observation_space: Space, planes: dict[int, Plane], channels: int = 16, size: int = 128) -> Any:
    """A small convolutional network for each picture or grid, giving `size` features. Other parts stay vectors."""
    parts = parts_of(observation_space)
    if not planes:
        raise ValueError(f"it needs a grid of at least {SMALLEST_GRID} × {SMALLEST_GRID}, not {observation_space}")
    inputs = [keras.Input(part.shape) for part in parts]
    features = [
        _convolved(part, planes[place], values, channels, size) if place in planes else _vector(part, values)
        for place, (part, values) in enumerate(zip(parts, inputs, strict=True))
    ]
    return _ByParts(parts, keras.Model(inputs, keras.ops.concatenate(features, 1)))
