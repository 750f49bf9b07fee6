"""An algorithm's weights, and whatever else it keeps on itself, as plain values."""

import pickle
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.agents.algorithm import Algorithm
from rlrun.core.types import State
from rlrun.networks.weights import load_weights, save_weights

_NEEDED = ("encoder", "actor")
_NOT_STATE = {*vars(nn.Module()), "logged", "as_built", "objectives", "target_networks"}


def _packed(value: Any) -> State:
    """A copy that says what type it was."""
    match value:
        case Tensor():
            return {"tensor": value.numpy(force=True).copy()}
        case np.ndarray() if value.dtype.kind in "biuf":
            return {"value": value.copy()}
        case None | int() | float() | str() | np.number() | np.bool_():
            return {"value": value}
        case np.random.Generator():
            return {"generator": value.bit_generator.state}
        case deque():
            return {"deque": list(map(_packed, value)), "maxlen": value.maxlen}
        case list() | tuple():
            return {"list" if isinstance(value, list) else "tuple": list(map(_packed, value))}
        case dict():
            return {"dict": list(map(_packed, value.items()))}
    raise TypeError


def _unpacked(packed: State, device: torch.device) -> Any:
    kind, content = next(iter(packed.items()))
    if kind == "value":
        return content
    if kind == "tensor":
        return torch.tensor(content, device=device)
    if kind == "generator":
        generator = np.random.Generator(getattr(np.random, content["bit_generator"])())
        generator.bit_generator.state = content
        return generator
    items = [_unpacked(item, device) for item in content]
    if kind == "deque":
        return deque(items, packed["maxlen"])
    return {"list": list, "tuple": tuple, "dict": dict}[kind](items)


def plain_attributes(algorithm: Algorithm) -> State:
    found = {}
    for name, value in vars(algorithm).items():
        if name not in _NOT_STATE:
            with suppress(TypeError):
                found[name] = _packed(value)
    return found


def changed_attributes(algorithm: Algorithm, before: State) -> State:
    now = plain_attributes(algorithm)
    # Pickling only compares here. No pickle is stored.
    return {name: held for name, held in now.items() if pickle.dumps(held) != pickle.dumps(before.get(name))}


def state_of(algorithm: Algorithm) -> State:
    """With the attributes that have changed since `build`, such as a counter, which would else start afresh."""
    return {"weights": save_weights(algorithm), "attributes": changed_attributes(algorithm, algorithm.as_built)}


def member_of(name: str) -> str:
    return name.partition(".")[0]


def restore(algorithm: Algorithm, state: State, but: Collection[str] = ()) -> None:
    """A network that only this algorithm has stays as it is, and so do the attributes in `but`."""
    own, stored = save_weights(algorithm), state["weights"]
    shared = {*_NEEDED, *(set(map(member_of, own)) & set(map(member_of, stored)))}
    weights = {name: value for name, value in own.items() if member_of(name) not in shared}
    load_weights(algorithm, weights | {name: value for name, value in stored.items() if member_of(name) in shared})
    device = algorithm.encoder.scaling.reward_scale.device
    for name, held in state["attributes"].items():
        if name not in but:
            vars(algorithm)[name] = _unpacked(held, device)
