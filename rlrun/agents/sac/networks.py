"""Encoders, heads, the actor and the twin critics.

Axes: b sequence, t time, n flattened positions, k copy, i input, f feature, s state, a action.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.agents.sac.player import LOG_STD_RANGE
from rlrun.config.sac import RecurrentSac, RnnSac, Sac

_CELLS: dict[str, tuple[Any, Any]] = {
    "lstm": (nn.LSTM, torch.lstm_cell),
    "gru": (nn.GRU, torch.gru_cell),
    "rnn": (nn.RNN, torch.rnn_tanh_cell),
}


@dataclass(frozen=True)
class Sizes:
    observation: int
    action: int
    discrete: bool


class Encoder(nn.Module):
    """Without memory, the features are the observation. An input starts with the observation."""

    state_size = 0

    def __init__(self, observation_size: int) -> None:
        super().__init__()
        self.observation_size = self.feature_size = observation_size

    def unroll(self, input_bti: Tensor, state_bs: Tensor | None = None) -> Tensor:
        """Features after each input, from `state_bs` or else from zeros."""
        return input_bti[..., : self.observation_size]

    def step(self, input_ni: Tensor, state_ns: Tensor) -> tuple[Tensor, Tensor]:
        """Features, and the next state."""
        return input_ni[:, : self.observation_size], state_ns


class RecurrentEncoder(Encoder):
    """The features are the recurrent output, then a shortcut from the current observation."""

    def __init__(self, config: RecurrentSac, sizes: Sizes) -> None:
        super().__init__(sizes.observation)
        layer, self._cell = _CELLS[config.cell]
        input_size = sizes.observation + sizes.action + config.reward_input
        self.rnn = layer(input_size, config.hidden, batch_first=True)
        self.hidden, self._is_lstm = config.hidden, config.cell == "lstm"
        self.state_size = config.hidden * (2 if self._is_lstm else 1)
        self.feature_size += config.hidden
        if config.cell != "rnn" and config.timescale > 1:
            self._spread_timescales(config.timescale)

    @torch.no_grad()
    def _spread_timescales(self, longest: float) -> None:
        """Gate biases that make the units first forget over 2 to `longest` steps (after Tallec and Ollivier 2018)."""
        bias_h = torch.linspace(0, math.log(longest), self.hidden)
        gates = self.rnn.get_parameter("bias_ih_l0").split(self.hidden)
        gates[1].add_(bias_h)  # An LSTM's forget gate, or a GRU's update gate.
        if self._is_lstm:
            gates[0].sub_(bias_h)

    def unroll(self, input_bti: Tensor, state_bs: Tensor | None = None) -> Tensor:
        start: Tensor | tuple[Tensor, ...] | None = None if state_bs is None else state_bs[None]
        if isinstance(start, Tensor) and self._is_lstm:
            start = tuple(half.contiguous() for half in start.chunk(2, dim=-1))
        output_bth, _ = self.rnn(input_bti, start)
        return torch.cat([output_bth, input_bti[..., : self.observation_size]], dim=-1)

    def step(self, input_ni: Tensor, state_ns: Tensor) -> tuple[Tensor, Tensor]:
        # The bare cell costs a fraction of a one-step call of the layer.
        weights = self.rnn.all_weights[0]
        if self._is_lstm:
            output_nh, cell_nh = self._cell(input_ni, state_ns.chunk(2, dim=-1), *weights)
            state_ns = torch.cat([output_nh, cell_nh], dim=-1)
        else:
            output_nh = state_ns = self._cell(input_ni, state_ns, *weights)
        return torch.cat([output_nh, input_ni[:, : self.observation_size]], dim=-1), state_ns


class Heads(nn.Module):
    """`copies` independent ReLU networks, computed in one batched product per layer."""

    def __init__(self, copies: int, widths: list[int], layer_norm: bool) -> None:
        super().__init__()
        self.copies, self._layer_norm = copies, layer_norm
        # A constant gain and offset change nothing, but select a kernel that is twice as fast.
        self.gain = nn.Buffer(torch.ones(max(widths)), persistent=False)
        self.offset = nn.Buffer(torch.zeros(max(widths)), persistent=False)
        self._layers = []
        for index, (fan_in, fan_out) in enumerate(pairwise(widths)):
            bound = 1 / math.sqrt(fan_in)
            weight = nn.Parameter(torch.empty(copies, fan_in, fan_out).uniform_(-bound, bound))
            bias = nn.Parameter(torch.empty(copies, 1, fan_out).uniform_(-bound, bound))
            self.register_parameter(f"weight{index}", weight)
            self.register_parameter(f"bias{index}", bias)
            self._layers.append((weight, bias))

    def _normalize(self, values_knf: Tensor) -> Tensor:
        width = values_knf.shape[-1]
        return functional.layer_norm(values_knf, (width,), self.gain[:width], self.offset[:width])

    def forward(self, input_nf: Tensor, frozen: bool = False) -> Tensor:
        """Shaped (k, n, outputs). If `frozen`, gradients reach the input but not the weights."""
        values_knf = input_nf.expand(self.copies, -1, -1)
        for index, (weight, bias) in enumerate(self._layers):
            if index:
                if self._layer_norm:
                    values_knf = self._normalize(values_knf)
                values_knf = values_knf.relu_()
            if frozen:
                values_knf = torch.baddbmm(bias.detach(), values_knf, weight.detach())
            else:
                values_knf = torch.baddbmm(bias, values_knf, weight)
        return values_knf


class Actor(nn.Module):
    def __init__(self, config: Sac, sizes: Sizes) -> None:
        super().__init__()
        self.discrete = sizes.discrete
        self.encoder = (
            RecurrentEncoder(config, sizes) if isinstance(config, RecurrentSac) else Encoder(sizes.observation)
        )
        outputs = sizes.action * (1 if sizes.discrete else 2)
        self.head = Heads(1, [self.encoder.feature_size, *config.layers, outputs], layer_norm=False)

    def propose(self, feature_nf: Tensor, noise_na: Tensor) -> tuple[Tensor, Tensor]:
        """What the critics judge, and its entropy.

        Discrete: the probabilities and their exact entropy. Continuous: a reparameterised sample
        a = tanh(u), and the estimate −log π(a) = −log N(u) + Σ log(1 − tanh²u).
        """
        if self.discrete:
            log_probability_na = self.head(feature_nf).squeeze(0).log_softmax(dim=-1)
            probability_na = log_probability_na.exp()
            return probability_na, -(probability_na * log_probability_na).sum(dim=-1)
        mean_na, log_std_na = self.head(feature_nf).squeeze(0).chunk(2, dim=-1)
        log_std_na = log_std_na.clamp(*LOG_STD_RANGE)
        raw_na = torch.addcmul(mean_na, log_std_na.exp(), noise_na)
        # log(1 − tanh²u) = log 4 + 2u − 2 softplus(2u), which cannot overflow.
        constant_na = 0.5 * noise_na.square() + (0.5 * math.log(2 * math.pi) + math.log(4))
        entropy_na = log_std_na + constant_na + 2 * (raw_na - functional.softplus(2 * raw_na))
        return torch.tanh(raw_na), entropy_na.sum(dim=-1)


class Critics(nn.Module):
    """Twin Q heads on one encoder. The current action goes to the heads, never into the history."""

    def __init__(self, config: Sac, sizes: Sizes) -> None:
        super().__init__()
        self.discrete = sizes.discrete
        if isinstance(config, RecurrentSac) and not isinstance(config, RnnSac):
            self.encoder: Encoder = RecurrentEncoder(config, sizes)
        else:
            self.encoder = Encoder(sizes.observation)
        inputs, outputs = (0, sizes.action) if sizes.discrete else (sizes.action, 1)
        self.head = Heads(2, [self.encoder.feature_size + inputs, *config.layers, outputs], config.layer_norm)

    def q(self, feature_nf: Tensor, action_na: Tensor) -> Tensor:
        """Each twin's value of an action that was taken, shaped (k, n)."""
        if self.discrete:
            return (self.head.forward(feature_nf) * action_na).sum(dim=-1)
        return self.head.forward(torch.cat([feature_nf, action_na], dim=-1)).squeeze(-1)

    def judge(self, feature_nf: Tensor, proposal_na: Tensor) -> Tensor:
        """The value of the actor's proposal. Gradients reach only the proposal.

        A continuous actor would exploit the higher twin's errors, so it gets the lower. A discrete one gets
        their mean (Zhou et al. 2022): the lower makes it shun the unfamiliar states where they disagree.
        """
        if self.discrete:
            return (self.head.forward(feature_nf.detach(), frozen=True).mean(dim=0) * proposal_na).sum(dim=-1)
        input_nf = torch.cat([feature_nf.detach(), proposal_na], dim=-1)
        return self.head.forward(input_nf, frozen=True).squeeze(-1).amin(dim=0)
