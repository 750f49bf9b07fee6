"""Weights as NumPy arrays, which no device owns."""

from typing import Any

import torch
from torch import Tensor, nn

from rlrun.core.errors import InputError
from rlrun.core.types import State


def as_real(tensor: Tensor) -> Tensor:
    """Complex numbers as pairs, in the same memory."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _shape(value: Any) -> Any:
    return tuple(value.shape) if hasattr(value, "shape") else "present"


def save_weights(module: nn.Module) -> State:
    """What a module adds through `get_extra_state` is kept as it is."""
    entries = module.state_dict().items()
    return {name: as_real(value).cpu().numpy() if isinstance(value, Tensor) else value for name, value in entries}


def load_weights(module: nn.Module, weights: State) -> None:
    entries = module.state_dict()
    here, saved = ({name: _shape(value) for name, value in side.items()} for side in (save_weights(module), weights))
    for name in sorted(here | saved):
        if here.get(name) != saved.get(name):
            raise InputError(
                f"The checkpoint's networks do not fit this agent and env: {name} is "
                f"{saved.get(name, 'absent')} there and {here.get(name, 'absent')} here."
            )
    for name, value in entries.items():
        loaded = torch.from_numpy(weights[name]) if isinstance(value, Tensor) else weights[name]
        entries[name] = torch.view_as_complex(loaded) if isinstance(value, Tensor) and value.is_complex() else loaded
    module.load_state_dict(entries)
