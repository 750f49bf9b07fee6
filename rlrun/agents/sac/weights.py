"""Weights as NumPy arrays, which no device owns."""

import torch
from torch import nn

from rlrun.core.errors import InputError
from rlrun.core.types import State


def save_weights(module: nn.Module) -> State:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, weights: State) -> None:
    here = {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}
    saved = {name: array.shape for name, array in weights.items()}
    for name in sorted(here | saved):
        if here.get(name) != saved.get(name):
            raise InputError(
                f"The checkpoint's networks do not fit this agent and env: {name} is "
                f"{saved.get(name, 'absent')} there and {here.get(name, 'absent')} here."
            )
    module.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
