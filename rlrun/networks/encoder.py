"""The encoders and the actor. The actor here is the only one: it learns, acts and is exported."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.agents.sac.config import RecurrentSac, Sac
from rlrun.envs.spaces import ActionCodec, ObservationCodec
from rlrun.networks.heads import Heads
from rlrun.networks.modules import as_tensors, build_cell, build_features, size_of, unroll
from rlrun.networks.scaling import Scaling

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


class Actor(nn.Module):
    """From an env's raw observation to an action in the networks' form: in [−1, 1], or one-hot.

    It owns the features module, which the critics read too and which their loss alone trains. So it is with a
    shared encoder.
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
        self.head = Heads(1, [self.encoder.output_size, *config.layers, outputs], config.actor_layer_norm)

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
            choice_b1 = mask_logits(legal_ba, output if noise_ba is None else output + noise_ba).argmax(
                dim=-1, keepdim=True
            )
            return torch.zeros_like(output).scatter_(1, choice_b1, 1.0), state_bm
        raw_ba = output[:, : self.action_size] if noise_ba is None else _gaussian(output, noise_ba)[0]
        return raw_ba.tanh(), state_bm

    def propose(self, encoded_bf: Tensor, noise_ba: Tensor, legal_ba: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """What the critics judge, and its entropy.

        Discrete: the log-probabilities and their exact entropy. Continuous: a reparameterised sample
        a = tanh(u), and the estimate −log π(a) = −log N(u) + Σ log(1 − tanh²u).
        """
        output = self.head.forward(encoded_bf).squeeze(0)
        if self.discrete:
            log_probability_ba = mask_logits(legal_ba, output).log_softmax(dim=-1)
            return log_probability_ba, -(log_probability_ba.exp() * log_probability_ba).sum(dim=-1)
        raw_ba, log_std_ba = _gaussian(output, noise_ba)
        # log(1 − tanh²u) = log 4 + 2u − 2 softplus(2u), which cannot overflow.
        entropy_ba = torch.addcmul(log_std_ba, noise_ba, noise_ba, value=0.5).add(
            raw_ba.sub(functional.softplus(raw_ba, beta=2), alpha=2), alpha=2
        )
        return torch.tanh(raw_ba), entropy_ba.sum(dim=-1) + self.action_size * math.log(4 * math.sqrt(2 * math.pi))


def mask_logits(legal_ba: Tensor | None, logit_ba: Tensor) -> Tensor:
    """Finite, so that an illegal action's p log p is zero and not NaN."""
    return logit_ba if legal_ba is None else logit_ba.masked_fill(~legal_ba, -1e30)


def _gaussian(output: Tensor, noise_ba: Tensor) -> tuple[Tensor, Tensor]:
    """A sample, and its log standard deviation, from a head that gives the means and then those."""
    mean_ba, log_std_ba = output.chunk(2, dim=-1)
    log_std_ba = log_std_ba.clamp(*LOG_STD_RANGE)
    return torch.addcmul(mean_ba, log_std_ba.exp(), noise_ba), log_std_ba
