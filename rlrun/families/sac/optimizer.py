"""Gradient steps: clipping, and PyTorch's fused Adam kernel.

`torch.optim.Adam` imports the compiler stack, which takes a large share of a short run, and its sorting of tensors
at every step costs as much as the kernel.
"""

import math

import torch
from torch import Tensor

from rlrun.core.types import State
from rlrun.families.sac.weights import as_real


def clip_gradients(parameters: list[Tensor], limit: float | None) -> float:
    """As `torch.nn.utils.clip_grad_norm_`, whose sorting by device costs more than the sums here. Gives the norm."""
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    norm = math.hypot(*torch.stack(torch._foreach_norm(gradients)).tolist())
    if limit is not None and norm > limit:
        torch._foreach_mul_(gradients, limit / (norm + 1e-6))
    return norm


class Adam:
    def __init__(self, parameters: list[Tensor], lr: float) -> None:
        self._parameters, self._lr = parameters, lr
        self._slots = {
            "mean": [torch.zeros_like(as_real(parameter)) for parameter in parameters],
            "square": [torch.zeros_like(as_real(parameter)) for parameter in parameters],
            "steps": [torch.zeros((), device=parameter.device) for parameter in parameters],
        }

    def step(self, lr_share: float = 1.0) -> None:
        """Apply the gradients and clear them. A frozen or unused parameter has none, and is left as it is.

        Call it without gradients enabled.
        """
        moving = [
            (as_real(parameter), as_real(parameter.grad), *slots)
            for parameter, *slots in zip(self._parameters, *self._slots.values(), strict=True)
            if parameter.grad is not None
        ]
        if not moving:
            return
        parameters, gradients, means, squares, steps = map(list, zip(*moving, strict=True))
        torch._foreach_add_(steps, 1)
        torch._fused_adam_(
            parameters,
            gradients,
            means,
            squares,
            [],
            steps,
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
