"""The feed-forward networks on top of an encoder."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn


class Heads(nn.Module):
    """`copies` independent networks, computed in one batched product per layer.

    With `reads_first`, an input may be wider than the first layer, which reads only its first columns.
    """

    def __init__(
        self, copies: int, widths: list[int], layer_norm: bool, activation: str = "relu", reads_first: bool = False
    ) -> None:
        super().__init__()
        self._columns = widths[0] if reads_first else None
        self.copies = copies
        self._layer_norm = layer_norm
        self._activate = {"relu": torch.relu_, "tanh": torch.tanh}[activation]
        self._names = [(f"weight{index}", f"bias{index}") for index in range(len(widths) - 1)]
        for (weight, bias), (fan_in, fan_out) in zip(self._names, pairwise(widths), strict=True):
            bound = 1 / math.sqrt(fan_in)
            self.register_parameter(weight, nn.Parameter(torch.empty(copies, fan_in, fan_out).uniform_(-bound, bound)))
            self.register_parameter(bias, nn.Parameter(torch.empty(copies, 1, fan_out).uniform_(-bound, bound)))
        # A constant gain and offset change nothing, but select a kernel that is twice as fast.
        for width in set(widths[1:-1]):
            self.register_buffer(f"gain{width}", torch.ones(width), persistent=False)
            self.register_buffer(f"offset{width}", torch.zeros(width), persistent=False)

    def _layers(self) -> list[tuple[Tensor, Tensor]]:
        # Straight from the module's table: its attribute lookup costs as much as a small layer.
        table: dict[str, Tensor] = self._parameters  # type: ignore[assignment]
        return [(table[weight], table[bias]) for weight, bias in self._names]

    def _normalize(self, values_cbf: Tensor) -> Tensor:
        width, table = values_cbf.shape[-1], self._buffers
        return torch.layer_norm(values_cbf, (width,), table[f"gain{width}"], table[f"offset{width}"])

    def forward(self, input_bf: Tensor) -> Tensor:
        """Shaped (copies, batch, outputs)."""
        if self._columns:
            input_bf = input_bf[:, : self._columns]
        values_cbf = input_bf.expand(self.copies, -1, -1)
        for index, (weight, bias) in enumerate(self._layers()):
            if index:
                values_cbf = self._activate(self._normalize(values_cbf) if self._layer_norm else values_cbf)
            values_cbf = torch.baddbmm(bias, values_cbf, weight)
        return values_cbf

    def hidden_weights(self) -> list[Tensor]:
        return [weight for weight, _ in self._layers()[:-1]]

    @torch.no_grad()
    def make_orthogonal(self) -> None:
        """With a gain of √2 in the hidden layers, and no biases."""
        layers = self._layers()
        for place, (weight, bias) in enumerate(layers, 1):
            bias.zero_()
            for matrix in weight:
                nn.init.orthogonal_(matrix, 1.0 if place == len(layers) else math.sqrt(2))

    @torch.no_grad()
    def rescale_output(self, factor: float, shift: float = 0.0) -> None:
        weight, bias = self._layers()[-1]
        weight.mul_(factor)
        bias.mul_(factor).add_(shift)

    @torch.no_grad()
    def project(self) -> None:
        """Give each normalised unit's weights, with its bias, a norm of 1 (Lyle et al. 2024; Lee et al. 2025).

        Under layer norm their size changes nothing but how far a step turns them: left to grow, they stop learning.
        """
        for weight, bias in self._layers()[:-1] if self._layer_norm else []:
            scale = (weight * weight).sum(dim=1, keepdim=True).addcmul_(bias, bias).rsqrt_()
            weight.mul_(scale)
            bias.mul_(scale)
