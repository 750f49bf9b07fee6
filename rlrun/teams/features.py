"""A Keras layer that reads observations, as a function of a flat weight vector. Ours is built as a user's is."""

import copy
import inspect
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import InputError, warn
from rlrun.core.imports import import_object
from rlrun.core.seeding import global_generators_kept
from rlrun.core.types import Array
from rlrun.envs.building import blaming
from rlrun.envs.spaces import ObservationCodec, Part, nest, parts_of
from rlrun.teams.config import TeamAgent
from rlrun.teams.envs.base import Team
from rlrun.teams.framework import Tensor, tf

_BATCH = 3


def _keras() -> Any:
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    import keras

    if keras.backend.backend() != "tensorflow":
        raise InputError(f"agent.features needs Keras on TensorFlow, not {keras.backend.backend()}: see KERAS_BACKEND.")
    return keras


def _unflattened(part: Part, flat_bo: Tensor) -> Tensor:
    space = part.space
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        choices = [tf.argmax(one_hot, 1) for one_hot in tf.split(flat_bo, np.ravel(part.counts).tolist(), 1)]
        flat_bo = tf.cast(tf.stack(choices, 1) + np.ravel(space.start), tf.float32)
    return tf.reshape(flat_bo, (-1, *part.shape))


def _wants_space(maker: Callable[..., Any], kwargs: dict[str, Any]) -> bool:
    """So that `keras.layers:Dense`, with its `units` in the kwargs, will do too."""
    first = next(iter(inspect.signature(maker).parameters.values()), None)
    if first is None or first.name in kwargs or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return False
    return first.default is first.empty or "space" in first.name


class Features:
    """It is always called with `training=False`: an update must see the policy that acted."""

    def __init__(self, config: TeamAgent, name: str, group: Team, seed: int) -> None:
        space = group.observation_spaces[0]
        keras, setting = _keras(), f"agent.features={config.features}"
        self._space, self._parts = space, parts_of(space)
        maker = import_object("rlrun.teams.cnn:cnn" if name == "cnn" else name, "agent.features")
        kwargs = copy.deepcopy(config.features_kwargs)
        if name == "cnn":
            kwargs["planes"] = group.planes()
        # Keras draws its initialisers' seeds from Python's own generator.
        with global_generators_kept(seed), blaming(f"{setting} cannot be built"):
            self._layer = maker(*([copy.deepcopy(space)] if _wants_space(maker, kwargs) else []), **kwargs)
            if not isinstance(self._layer, keras.Layer):
                raise InputError(f"{setting} should give a Keras layer, not {self._layer!r:.80}.")
            example_bo = self._examples()
            output = self._layer(self._nested(example_bo), training=False)
        if not tf.is_tensor(output) or output.shape[:1] != (_BATCH,):
            raise InputError(f"{setting} should give one tensor, with a row for each observation, not {output!r:.80}.")
        self.output_size = math.prod(output.shape[1:])
        trained = [variable.numpy() for variable in self._layer.trainable_variables]
        self._shapes = [values.shape for values in trained]
        self.initial_weights = np.concatenate([np.zeros(0), *map(np.ravel, trained)], dtype=np.float32)
        self.fixed: list[Array] = [variable.numpy() for variable in self._layer.non_trainable_variables]
        """What the layer holds but does not train."""
        self._check(setting, example_bo)

    def _examples(self) -> Array:
        codec = ObservationCodec(self._space)
        rows = zip(*codec.examples(_BATCH, 0), strict=True)
        return np.array([codec.encode(codec.nest(list(row))) for row in rows])

    def _check(self, setting: str, example_bo: Array) -> None:
        with blaming(f"{setting} cannot be compiled"):
            compiled = tf.function(self.__call__, autograph=False)
            together, alone = (compiled(self.initial_weights, rows).numpy() for rows in (example_bo, example_bo[:1]))
            in_training = self(self.initial_weights, example_bo, training=True)
        if not np.allclose(together[:1], alone, rtol=1e-3, atol=1e-3, equal_nan=True):
            raise InputError(f"{setting} is random, or mixes the rows of a batch: a row gave another result alone.")
        if not np.allclose(together, in_training, rtol=1e-3, atol=1e-3, equal_nan=True):
            warn(f"{setting} is always called with training=False, so its dropout or batch norm is never at work.")

    def _nested(self, flat_bo: Tensor) -> Any:
        pieces = tf.split(flat_bo, [spaces.flatdim(part.space) for part in self._parts], 1)
        return nest(self._space, [_unflattened(*pair) for pair in zip(self._parts, pieces, strict=True)])

    def __call__(self, weights: Tensor, flat_bo: Tensor, training: bool = False) -> Tensor:
        pieces = tf.split(weights, list(map(math.prod, self._shapes))) if self._shapes else []
        trained = [tf.reshape(piece, shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
        output, _ = self._layer.stateless_call(trained, self.fixed, self._nested(flat_bo), training=training)
        return tf.reshape(tf.cast(output, tf.float32), (-1, self.output_size))
