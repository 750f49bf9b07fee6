"""Distributions over actions, from a network's output. Noise is given, so that an exported policy needs none."""

import math

import torch
from torch import Tensor
from torch.nn import functional

LOG_STD_RANGE = (-5.0, 2.0)
_ENTROPY_CONSTANT = math.log(4 * math.sqrt(2 * math.pi))


def mask_logits(logit_ba: Tensor, legal_ba: Tensor | None) -> Tensor:
    """Finite, so that an illegal action's p log p is zero and not NaN."""
    return logit_ba if legal_ba is None else logit_ba.masked_fill(~legal_ba, -1e30)


def categorical(logit_ba: Tensor, legal_ba: Tensor | None) -> tuple[Tensor, Tensor]:
    """The probabilities, and their entropy."""
    log_probability_ba = mask_logits(logit_ba, legal_ba).log_softmax(dim=-1)
    probability_ba = log_probability_ba.exp()
    return probability_ba, -(probability_ba * log_probability_ba).sum(dim=-1)


def gaussian(output: Tensor, noise_ba: Tensor) -> tuple[Tensor, Tensor]:
    """A sample, and its log standard deviation, from an output that has the means and then those."""
    mean_ba, log_std_ba = output.chunk(2, dim=-1)
    log_std_ba = log_std_ba.clamp(*LOG_STD_RANGE)
    return torch.addcmul(mean_ba, log_std_ba.exp(), noise_ba), log_std_ba


def squashed_gaussian(output: Tensor, noise_ba: Tensor) -> tuple[Tensor, Tensor]:
    """A reparameterised sample a = tanh(u), and the entropy's estimate −log π(a) = −log N(u) + Σ log(1 − tanh²u)."""
    raw_ba, log_std_ba = gaussian(output, noise_ba)
    normal_ba = torch.addcmul(log_std_ba, noise_ba, noise_ba, value=0.5)
    # log(1 − tanh²u) = log 4 + 2u − 2 softplus(2u), which cannot overflow.
    squash_ba = raw_ba.sub(functional.softplus(raw_ba, beta=2), alpha=2)
    entropy_b = normal_ba.add(squash_ba, alpha=2).sum(dim=-1) + noise_ba.shape[-1] * _ENTROPY_CONSTANT
    return raw_ba.tanh(), entropy_b
