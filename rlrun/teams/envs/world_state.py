"""An env's `state()`, as one vector."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.types import Array
from rlrun.envs.spaces import parts_of


def _named_numbers(state: Any, path: list[Any]) -> dict[str, Array]:
    if isinstance(state, Mapping):
        children = list(state.items())
    elif isinstance(state, tuple | list) and not all(map(np.isscalar, state)):
        children = list(enumerate(state))
    else:
        return {f"state{path}": np.array([] if state is None else state, np.float64).ravel()}
    return {name: values for key, child in children for name, values in _named_numbers(child, [*path, key]).items()}


def state_parts(state: Any, space: Any = None) -> dict[str, Array]:
    """By names such as state['goal'], in the env's own order."""
    if isinstance(space, spaces.Space) and not isinstance(space, spaces.Box):
        return {f"state{list(part.path)}": part.flat(state, np.float64) for part in parts_of(space)}
    return _named_numbers(state, [])


def parts_of_state(env: Any) -> dict[str, Array]:
    return state_parts(env.state(), getattr(env, "state_space", None))


def flat_state(parts: dict[str, Array], order: list[str]) -> Array:
    """Parts that `order` lacks come last."""
    ordered = [parts.pop(name) for name in order if name in parts]
    return np.concatenate([np.zeros(0), *ordered, *parts.values()])
