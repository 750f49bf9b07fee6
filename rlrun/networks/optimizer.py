"""Gradient steps: clipping, and PyTorch's fused Adam.

Adam is used in its functional form. The class imports PyTorch's compiler, which would add over a second to every run.
"""

import math

import torch
from torch import Tensor
from torch.optim.adam import adam

from rlrun.core.types import State
from rlrun.networks.weights import as_real


def clip_gradients(parameters: list[Tensor], limit: float | None) -> float:
    """Gives the norm. `torch.nn.utils.clip_grad_norm_` takes five times as long on networks this small."""
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    if not gradients:
        return 0.0
    norm = math.hypot(*torch.stack([torch.linalg.vector_norm(gradient) for gradient in gradients]).tolist())
    if limit is not None and norm > limit:
        for gradient in gradients:
            gradient.mul_(limit / (norm + 1e-6))
    return norm


class Adam:
    def __init__(self, parameters: list[Tensor], lr: float) -> None:
        self._parameters = parameters
        self._lr = lr
        # The fused kernel walks memory from a tensor's start, so a strided view would overwrite its neighbours.
        for parameter in parameters:
            parameter.data = parameter.data.resolve_conj().resolve_neg().contiguous()
        self._slots = {
            "mean": [torch.zeros_like(as_real(parameter)) for parameter in parameters],
            "square": [torch.zeros_like(as_real(parameter)) for parameter in parameters],
            "steps": [torch.zeros((), device=parameter.device) for parameter in parameters],
        }

    @torch.no_grad()
    def step(self, lr_share: float = 1.0) -> None:
        """Apply the gradients and clear them. A frozen or unused parameter has none, and is left as it is."""
        moving = [
            (as_real(parameter), as_real(parameter.grad).contiguous(), *slots)
            for parameter, *slots in zip(self._parameters, *self._slots.values(), strict=True)
            if parameter.grad is not None
        ]
        if not moving:
            return
        parameters, gradients, means, squares, steps = map(list, zip(*moving, strict=True))
        adam(
            parameters,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._lr * lr_share,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
        for parameter in self._parameters:
            parameter.grad = None

    def state(self) -> State:
        return {name: [tensor.cpu().numpy() for tensor in slot] for name, slot in self._slots.items()}

    def restore(self, state: State) -> None:
        for name, slot in self._slots.items():
            for tensor, saved in zip(slot, state[name], strict=True):
                tensor.copy_(torch.from_numpy(saved))
