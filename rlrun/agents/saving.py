"""An algorithm's weights, and whatever else it keeps on itself, as plain values."""

import numpy as np
import torch
from torch import Tensor

from rlrun.agents.algorithm import Algorithm
from rlrun.core.types import State
from rlrun.networks.weights import load_weights, save_weights

_NEEDED = ("encoder", "actor")


def plain_attributes(algorithm: Algorithm) -> State:
    """Copies of those that are numbers, arrays or tensors."""
    found: State = {}
    for name, value in vars(algorithm).items():
        if isinstance(value, Tensor):
            found[name] = {"tensor": value.numpy(force=True).copy()}
        elif isinstance(value, np.ndarray):
            found[name] = {"value": value.copy()}
        elif isinstance(value, int | float | np.number) and name != "training":
            found[name] = {"value": value}
    return found


def state_of(algorithm: Algorithm) -> State:
    """With the attributes that have changed since `build`, such as a counter, which would else start afresh."""
    changed = {}
    for name, held in plain_attributes(algorithm).items():
        built = algorithm.as_built.get(name, {})
        if not all(np.array_equal(value, built.get(kind)) for kind, value in held.items()):
            changed[name] = held
    return {"weights": save_weights(algorithm), "attributes": changed}


def _member(name: str) -> str:
    return name.partition(".")[0]


def restore(algorithm: Algorithm, state: State) -> None:
    """A network that only this algorithm has, and not the stored one, stays as it is."""
    own, stored = save_weights(algorithm), state["weights"]
    shared = {*_NEEDED, *(set(map(_member, own)) & set(map(_member, stored)))}
    weights = {name: value for name, value in own.items() if _member(name) not in shared}
    load_weights(algorithm, weights | {name: value for name, value in stored.items() if _member(name) in shared})
    device = algorithm.encoder.scaling.reward_scale.device
    for name, held in state["attributes"].items():
        vars(algorithm)[name] = held["value"] if "value" in held else torch.tensor(held["tensor"], device=device)
