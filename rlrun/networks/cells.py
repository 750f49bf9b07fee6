"""The built-in recurrent cells. They keep the contract that a user's cell keeps, and get no special treatment.

`timescale` spreads the units' first time constants evenly, on a logarithmic scale, from 1 step up to that many.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def _log_timescales(hidden: int, longest: float, shortest: float = 1.0) -> Tensor:
    return torch.linspace(math.log(shortest), math.log(longest), hidden)


class Lstm(nn.Module):
    """The state is h, then c. The gates' biases set the timescales, after Tallec and Ollivier (2018)."""

    def __init__(self, inputs: int, hidden: int, timescale: float = 1) -> None:
        super().__init__()
        self.rnn, self.state_size = nn.LSTM(inputs, hidden, batch_first=True), 2 * hidden
        input_gate, forget_gate, _, _ = self.rnn.get_parameter("bias_ih_l0").data.split(hidden)
        forget_gate += _log_timescales(hidden, timescale)
        input_gate -= _log_timescales(hidden, timescale)

    def forward(self, input_bi: Tensor, state_bm: Tensor) -> tuple[Tensor, Tensor]:
        # The bare cell costs a fraction of a one-step call of the layer.
        output_bh, cell_bh = torch.lstm_cell(input_bi, state_bm.chunk(2, dim=-1), *self.rnn.parameters())
        return output_bh, torch.cat([output_bh, cell_bh], dim=-1)

    def unroll(self, input_bti: Tensor, state_bm: Tensor) -> Tensor:
        output_bth: Tensor = self.rnn(input_bti, [half.contiguous() for half in state_bm[None].chunk(2, dim=-1)])[0]
        return output_bth


class Gru(nn.Module):
    def __init__(self, inputs: int, hidden: int, timescale: float = 1) -> None:
        super().__init__()
        self.rnn, self.state_size = nn.GRU(inputs, hidden, batch_first=True), hidden
        _, update_gate, _ = self.rnn.get_parameter("bias_ih_l0").data.split(hidden)
        update_gate += _log_timescales(hidden, timescale)

    def forward(self, input_bi: Tensor, state_bm: Tensor) -> tuple[Tensor, Tensor]:
        output_bh = torch.gru_cell(input_bi, state_bm, *self.rnn.parameters())
        return output_bh, output_bh

    def unroll(self, input_bti: Tensor, state_bm: Tensor) -> Tensor:
        output_bth: Tensor = self.rnn(input_bti, state_bm[None])[0]
        return output_bth


class Rnn(nn.Module):
    """h′ = tanh(Wx + Uh + b). A unit of timescale τ starts with a self-connection of 1 − 1/τ, and the rest over τ."""

    def __init__(self, inputs: int, hidden: int, timescale: float = 1, spread_timescales: bool = True) -> None:
        super().__init__()
        self.rnn, self.state_size = nn.RNN(inputs, hidden, batch_first=True), hidden
        rate_h = (-_log_timescales(hidden, timescale if spread_timescales else 1)).exp()
        for parameter in self.rnn.parameters():
            parameter.data.movedim(0, -1).mul_(rate_h)
        self.rnn.get_parameter("weight_hh_l0").data.diagonal().add_(1 - rate_h)

    def forward(self, input_bi: Tensor, state_bm: Tensor) -> tuple[Tensor, Tensor]:
        output_bh = torch.rnn_tanh_cell(input_bi, state_bm, *self.rnn.parameters())
        return output_bh, output_bh

    def unroll(self, input_bti: Tensor, state_bm: Tensor) -> Tensor:
        output_bth: Tensor = self.rnn(input_bti, state_bm[None])[0]
        return output_bth


def _signs(hidden: int, excitatory: float, activation: str) -> Tensor:
    """For Dale's law. Inhibition is as much stronger as it is rarer, so that the two start out in balance."""
    count = round(excitatory * hidden)
    if not 0 < count < hidden:
        raise ValueError(f"excitatory={excitatory} should leave some of the {hidden} units of each kind, as 0.8 does")
    if activation == "tanh":
        raise ValueError("excitatory needs rates that are never negative: add activation=softplus, relu or sigmoid")
    return torch.where(torch.arange(hidden) < count, 1.0, -count / (hidden - count))


class Ctrnn(nn.Module):
    """τ ds/dt = −s + U f(s) + Wx + b. The state s is each unit's potential, and the output its rate f(s).

    τ is in env steps. A step is integrated with the drive held constant, which is stable for any τ.
    `noise` is the standard deviation that private noise gives a lone unit's potential, whatever its τ.
    With `excitatory`, that share of the units, the first ones, only excite others, and the rest only inhibit.
    """

    def __init__(
        self,
        inputs: int,
        hidden: int,
        timescale: float = 1,
        fastest: float = 1,
        activation: str = "tanh",
        learn_timescales: bool = False,
        noise: float = 0.0,
        excitatory: float | None = None,
    ) -> None:
        super().__init__()
        rates = {"tanh": torch.tanh, "relu": torch.relu, "softplus": functional.softplus, "sigmoid": torch.sigmoid}
        if activation not in rates:
            raise ValueError(f"activation={activation} should be one of {', '.join(rates)}")
        if not 0 < fastest <= timescale:
            raise ValueError(f"fastest={fastest} should be above 0, and at most agent.timescale={timescale}")
        if not 0 <= noise < math.inf:
            raise ValueError(f"noise={noise} should be a number from 0")
        self.state_size = hidden
        self._rate = rates[activation]
        self.noise = noise
        # Low enough for a rate of exactly 0.
        self.silent_state = -1e3 if activation in ("softplus", "sigmoid") else 0.0
        self.sign = None if excitatory is None else nn.Buffer(_signs(hidden, excitatory, activation), persistent=False)
        self.input, self.recurrent = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden, bias=False)
        self.log_tau = nn.Parameter(_log_timescales(hidden, timescale, fastest), requires_grad=learn_timescales)

    def _leak(self) -> Tensor:
        return 1 - torch.exp(-torch.exp(-self.log_tau))

    def connections(self) -> Tensor:
        """U, with a column for each unit that sends."""
        return self.recurrent.weight if self.sign is None else self.recurrent.weight.abs() * self.sign

    def _outside(self, given: Tensor) -> Tensor:
        drive: Tensor = self.input(given)
        if not self.noise:
            return drive
        return drive + self.noise * (2 / self._leak() - 1).sqrt() * torch.randn_like(drive)

    def forward(self, input_bi: Tensor, state_bm: Tensor) -> tuple[Tensor, Tensor]:
        drive_bh = self._outside(input_bi) + functional.linear(self._rate(state_bm), self.connections())
        state_bm = state_bm + self._leak() * (drive_bh - state_bm)
        return self._rate(state_bm), state_bm

    def unroll(self, input_bti: Tensor, state_bm: Tensor) -> Tensor:
        leak_h, weight_hh, rate_bh, rates = self._leak(), self.connections().T, self._rate(state_bm), []
        for outside_bh in self._outside(input_bti).unbind(1):
            state_bm = torch.lerp(state_bm, torch.addmm(outside_bh, rate_bh, weight_hh), leak_h)
            rate_bh = self._rate(state_bm)
            rates.append(rate_bh)
        return torch.stack(rates, dim=1)


class Lru(nn.Module):
    """The linear recurrent unit of Orvieto et al. (2023): s′ = λs + √(1 − |λ|²) Bx, read out as GELU(Re Cs′ + Dx).

    λ is complex and diagonal, and stays inside the unit circle. The state is the real parts, then the imaginary.
    """

    silent_state = None
    """Its outputs do not feed back."""

    def __init__(self, inputs: int, hidden: int, timescale: float = 1, max_phase: float = 1.0) -> None:
        super().__init__()
        self.state_size = 2 * hidden
        self.log_decay = nn.Parameter(-_log_timescales(hidden, timescale))
        self.phase = nn.Parameter(max_phase * torch.rand(hidden))
        self.write = nn.Linear(inputs, 2 * hidden, bias=False)
        self.read = nn.Linear(2 * hidden + inputs, hidden)

    def _eigenvalues_and_gain(self) -> tuple[Tensor, Tensor, Tensor]:
        modulus_h = torch.exp(-self.log_decay.exp())
        # The floor keeps the root's gradient finite where a unit has learned never to forget.
        gain_h = (1 - modulus_h.square()).clamp(min=1e-6).sqrt()
        return modulus_h * self.phase.cos(), modulus_h * self.phase.sin(), gain_h.repeat(2)

    def _output(self, state: Tensor, given: Tensor) -> Tensor:
        return functional.gelu(self.read(torch.cat([state, given], dim=-1)))

    def forward(self, input_bi: Tensor, state_bm: Tensor) -> tuple[Tensor, Tensor]:
        # In real numbers, since ONNX has no complex ones.
        (cosine_h, sine_h, gain_m), (real_bh, imaginary_bh) = self._eigenvalues_and_gain(), state_bm.chunk(2, dim=-1)
        turned = [cosine_h * real_bh - sine_h * imaginary_bh, sine_h * real_bh + cosine_h * imaginary_bh]
        state_bm = torch.cat(turned, dim=-1) + gain_m * self.write(input_bi)
        return self._output(state_bm, input_bi), state_bm

    def unroll(self, input_bti: Tensor, state_bm: Tensor) -> Tensor:
        """A linear recurrence is a running sum, which takes log T doublings in place of T steps."""
        cosine_h, sine_h, gain_m = self._eigenvalues_and_gain()
        terms_btm = torch.cat([state_bm[:, None], gain_m * self.write(input_bti)], dim=1)
        sum_bth, power_h, span = torch.complex(*terms_btm.chunk(2, dim=-1)), torch.complex(cosine_h, sine_h), 1
        while span < sum_bth.shape[1]:
            sum_bth = sum_bth + functional.pad(power_h * sum_bth[:, :-span], (0, 0, span, 0))
            power_h, span = power_h * power_h, 2 * span
        return self._output(torch.cat([sum_bth.real, sum_bth.imag], dim=-1)[:, 1:], input_bti)
