"""The actor and the twin critics. The actor here is the only one: it learns, acts and is exported."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.envs.spaces import ActionCodec, ObservationCodec
from rlrun.families.sac.config import RecurrentSac, RnnSac, Sac
from rlrun.families.sac.modules import as_tensors, build_cell, build_features, size_of, unroll
from rlrun.families.sac.scaling import Scaling

LOG_STD_RANGE = (-5.0, 2.0)


class Encoder(nn.Module):
    """Gives the heads what they read. An input starts with the observation's features; without memory, that is all."""

    state_size = 0

    def __init__(self, feature_size: int) -> None:
        super().__init__()
        self.feature_size = self.output_size = feature_size

    def forward(self, input_bi: Tensor, state_bm: Tensor) -> tuple[Tensor, Tensor]:
        """The heads' input, and the next state."""
        return input_bi, state_bm

    def unroll(self, input_bti: Tensor, state_bm: Tensor | None = None) -> Tensor:
        """The heads' input at each step, from `state_bm` or else from zeros."""
        return input_bti[..., : self.feature_size]


class RecurrentEncoder(Encoder):
    """The cell's output, then a shortcut from the current observation's features."""

    def __init__(self, config: RecurrentSac, feature_size: int, action_size: int) -> None:
        super().__init__(feature_size)
        self.cell = build_cell(config, feature_size + action_size + config.reward_input)
        self.state_size, self.output_size = size_of(self.cell, "state_size"), config.hidden + feature_size

    def forward(self, input_bi: Tensor, state_bm: Tensor) -> tuple[Tensor, Tensor]:
        output_bh, state_bm = self.cell(input_bi, state_bm)
        return torch.cat([output_bh, input_bi[:, : self.feature_size]], dim=-1), state_bm

    def unroll(self, input_bti: Tensor, state_bm: Tensor | None = None) -> Tensor:
        start_bm = input_bti.new_zeros(len(input_bti), self.state_size) if state_bm is None else state_bm
        return torch.cat([unroll(self.cell, input_bti, start_bm), input_bti[..., : self.feature_size]], dim=-1)


class Heads(nn.Module):
    """`copies` independent ReLU networks, computed in one batched product per layer."""

    def __init__(self, copies: int, widths: list[int], layer_norm: bool) -> None:
        super().__init__()
        self.copies, self._layer_norm = copies, layer_norm
        # A constant gain and offset change nothing, but select a kernel that is twice as fast.
        self.gain = nn.Buffer(torch.ones(max(widths)), persistent=False)
        self.offset = nn.Buffer(torch.zeros(max(widths)), persistent=False)
        self._names = [(f"weight{index}", f"bias{index}") for index in range(len(widths) - 1)]
        for (weight, bias), (fan_in, fan_out) in zip(self._names, pairwise(widths), strict=True):
            bound = 1 / math.sqrt(fan_in)
            self.register_parameter(weight, nn.Parameter(torch.empty(copies, fan_in, fan_out).uniform_(-bound, bound)))
            self.register_parameter(bias, nn.Parameter(torch.empty(copies, 1, fan_out).uniform_(-bound, bound)))

    def _normalize(self, values_cbf: Tensor) -> Tensor:
        width = values_cbf.shape[-1]
        return functional.layer_norm(values_cbf, (width,), self.gain[:width], self.offset[:width])

    def forward(self, input_bf: Tensor, frozen: bool = False) -> Tensor:
        """Shaped (copies, batch, outputs). If `frozen`, gradients reach the input but not the weights."""
        values_cbf = input_bf.expand(self.copies, -1, -1)
        for index, names in enumerate(self._names):
            weight, bias = getattr(self, names[0]), getattr(self, names[1])
            if index:
                values_cbf = (self._normalize(values_cbf) if self._layer_norm else values_cbf).relu_()
            if frozen:
                weight, bias = weight.detach(), bias.detach()
            values_cbf = torch.baddbmm(bias, values_cbf, weight)
        return values_cbf


class Actor(nn.Module):
    """From an env's raw observation to an action in the networks' form: in [−1, 1], or one-hot.

    It owns the features module, which the critics read too and which their loss alone trains.
    """

    def __init__(self, config: Sac, observations: ObservationCodec, actions: ActionCodec) -> None:
        super().__init__()
        self.discrete, self.action_size, self._observations = actions.discrete, actions.size, observations
        self.reads_reward = isinstance(config, RecurrentSac) and config.reward_input
        self.is_recurrent = isinstance(config, RecurrentSac)
        self.scaling = Scaling(config, observations)
        self.features = build_features(config, observations)
        size = size_of(self.features, "output_size")
        self.encoder = (
            RecurrentEncoder(config, size, actions.size) if isinstance(config, RecurrentSac) else Encoder(size)
        )
        outputs = actions.size * (1 if self.discrete else 2)
        self.head = Heads(1, [self.encoder.output_size, *config.layers, outputs], layer_norm=False)

    def perceive(self, observation: list[Tensor]) -> Tensor:
        """The features of a batch of observations, each part in its own shape and type."""
        feature_bf: Tensor = self.features(as_tensors(self._observations, self.scaling.forward(observation)))
        return feature_bf

    def join(self, feature: Tensor, previous_action: Tensor, previous_reward: Tensor) -> Tensor:
        """An encoder's input, for any leading axes."""
        if not self.is_recurrent:
            return feature
        rewards = [previous_reward[..., None] * self.scaling.reward_scale] if self.reads_reward else []
        return torch.cat([feature, previous_action, *rewards], dim=-1)

    def forward(
        self,
        observation: list[Tensor],
        previous_action_ba: Tensor,
        previous_reward_b: Tensor,
        state_bm: Tensor,
        noise_ba: Tensor | None,
        legal_ba: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """One step: the action, which is the likeliest if there is no noise, and the next state."""
        input_bi = self.join(self.perceive(observation), previous_action_ba, previous_reward_b)
        encoded_bf, state_bm = self.encoder.forward(input_bi, state_bm)
        output = self.head.forward(encoded_bf)[0]
        if self.discrete:
            choice_b1 = _among(legal_ba, output if noise_ba is None else output + noise_ba).argmax(dim=-1, keepdim=True)
            return torch.zeros_like(output).scatter_(1, choice_b1, 1.0), state_bm
        raw_ba = output[:, : self.action_size] if noise_ba is None else _gaussian(output, noise_ba)[0]
        return raw_ba.tanh(), state_bm

    def propose(self, encoded_bf: Tensor, noise_ba: Tensor, legal_ba: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """What the critics judge, and its entropy.

        Discrete: the probabilities and their exact entropy. Continuous: a reparameterised sample
        a = tanh(u), and the estimate −log π(a) = −log N(u) + Σ log(1 − tanh²u).
        """
        output = self.head.forward(encoded_bf).squeeze(0)
        if self.discrete:
            log_probability_ba = _among(legal_ba, output).log_softmax(dim=-1)
            probability_ba = log_probability_ba.exp()
            return probability_ba, -(probability_ba * log_probability_ba).sum(dim=-1)
        raw_ba, log_std_ba = _gaussian(output, noise_ba)
        # log(1 − tanh²u) = log 4 + 2u − 2 softplus(2u), which cannot overflow.
        constant_ba = 0.5 * noise_ba.square() + (0.5 * math.log(2 * math.pi) + math.log(4))
        entropy_ba = log_std_ba + constant_ba + 2 * (raw_ba - functional.softplus(2 * raw_ba))
        return torch.tanh(raw_ba), entropy_ba.sum(dim=-1)


def _among(legal_ba: Tensor | None, logit_ba: Tensor) -> Tensor:
    """Finite, so that an illegal action's p log p is zero and not NaN."""
    return logit_ba if legal_ba is None else logit_ba.masked_fill(~legal_ba, -1e30)


def _gaussian(output: Tensor, noise_ba: Tensor) -> tuple[Tensor, Tensor]:
    """A sample, and its log standard deviation, from a head that gives the means and then those."""
    mean_ba, log_std_ba = output.chunk(2, dim=-1)
    log_std_ba = log_std_ba.clamp(*LOG_STD_RANGE)
    return torch.addcmul(mean_ba, log_std_ba.exp(), noise_ba), log_std_ba


class Critics(nn.Module):
    """Twin Q heads on one encoder. The current action goes to the heads, never into the history."""

    def __init__(self, config: Sac, actor: Actor) -> None:
        super().__init__()
        self.discrete, size, actions = actor.discrete, actor.encoder.feature_size, actor.action_size
        if isinstance(config, RecurrentSac) and not isinstance(config, RnnSac):
            self.encoder: Encoder = RecurrentEncoder(config, size, actions)
        else:
            self.encoder = Encoder(size)
        inputs, outputs = (0, actions) if self.discrete else (actions, 1)
        self.head = Heads(2, [self.encoder.output_size + inputs, *config.layers, outputs], config.layer_norm)

    def q(self, encoded_bf: Tensor, action_ba: Tensor) -> Tensor:
        """Each twin's value of an action that was taken, shaped (2, batch)."""
        if self.discrete:
            return (self.head.forward(encoded_bf) * action_ba).sum(dim=-1)
        return self.head.forward(torch.cat([encoded_bf, action_ba], dim=-1)).squeeze(-1)

    def judge(self, encoded_bf: Tensor, proposal_ba: Tensor) -> Tensor:
        """The value of the actor's proposal. Gradients reach only the proposal.

        A continuous actor would exploit the higher twin's errors, so it gets the lower. A discrete one gets
        their mean (Zhou et al. 2022): the lower makes it shun the unfamiliar states where they disagree.
        """
        if self.discrete:
            return (self.head.forward(encoded_bf.detach(), frozen=True).mean(dim=0) * proposal_ba).sum(dim=-1)
        input_bf = torch.cat([encoded_bf.detach(), proposal_ba], dim=-1)
        return self.head.forward(input_bf, frozen=True).squeeze(-1).amin(dim=0)
