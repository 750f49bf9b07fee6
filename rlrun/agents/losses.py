"""The losses of soft actor-critic (Haarnoja et al. 2018; Christodoulou 2019 for discrete actions).

They see only the steps that are learned from, along the axis j: padding and burn-in are dropped before any head
runs. `shaped` asserts the axes in each name. `alpha` is the temperature.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.shapes import shaped


@shaped
def soft_target(reward_j: Tensor, discount_j: Tensor, next_q_j: Tensor, next_entropy_j: Tensor, alpha: float) -> Tensor:
    """y = r + γ (Q′ + α H′), shaped (steps,).

    Args:
        reward_j: (steps,) scaled rewards; over n steps, their discounted sum.
        discount_j: (steps,) γ, or γⁿ; zero at a terminal state, but not at a time limit.
        next_q_j: (steps,) the target critics' value of the actor's next proposal.
        next_entropy_j: (steps,) that proposal's entropy.
    """
    return torch.addcmul(reward_j, discount_j, next_q_j.add(next_entropy_j, alpha=alpha))


@shaped
def lambda_target(target_j: Tensor, next_q_j: Tensor, mask_bt: Tensor, decay: float) -> Tensor:
    """Peng's Q(λ) along each sequence: Gₜ = yₜ + γλ (Gₜ₊₁ − Q′ₜ), and G = y at its last step. Shaped (steps,).

    Args:
        target_j: (steps,) one-step targets y.
        next_q_j: (steps,) the Q′ within them.
        mask_bt: (sequences, time) true where those steps lie, in their order.
        decay: γλ.
    """
    sum_bt = target_j.new_zeros(mask_bt.shape)
    target_bt, next_q_bt = sum_bt.masked_scatter(mask_bt, target_j), sum_bt.masked_scatter(mask_bt, next_q_j)
    sum_bt[:, :-1] = decay * (target_bt[:, 1:] - next_q_bt[:, :-1]) * mask_bt[:, 1:]
    # A discounted sum from the right, in log T doublings.
    span = 1
    while span < mask_bt.shape[1]:
        sum_bt[:, :-span] += decay**span * sum_bt[:, span:]
        span *= 2
    added_j = sum_bt[mask_bt]
    assert added_j.shape == target_j.shape
    return target_j + added_j


@shaped
def categorical_target(next_probability_jk: Tensor, shift_j: Tensor, discount_j: Tensor, place_k: Tensor) -> Tensor:
    """The distribution of shift + γ Z′, on the atoms. Shaped (steps, atoms).

    Each atom of Z′ lands between two, and splits its probability so as to keep the mean. Past an end, it stops there.

    Args:
        next_probability_jk: (steps, atoms) the distribution of Z′.
        shift_j: (steps,) all of the target but γ Q′, in the units of `place_k`.
        discount_j: (steps,) as for the soft target.
        place_k: (atoms,) evenly spaced from −1 to 1.
    """
    last = len(place_k) - 1
    landing_jk = torch.addr(shift_j[:, None] + 1, discount_j, place_k, beta=last / 2, alpha=last / 2).clamp_(0, last)
    below_jk = landing_jk.long().clamp_(0, last - 1)
    upper_share_jk = landing_jk.sub_(below_jk).mul_(next_probability_jk)
    target_jk = torch.zeros_like(upper_share_jk).scatter_add_(1, below_jk, next_probability_jk - upper_share_jk)
    target_jk[:, 1:].scatter_add_(1, below_jk, upper_share_jk)
    return target_jk


@shaped
def categorical_loss(logit_cjk: Tensor, target_jk: Tensor) -> Tensor:
    """The cross-entropy, over both twins. Its gradient is bounded, however wrong a value is.

    Args:
        logit_cjk: (twins, steps, atoms) predictions for the actions that were taken.
        target_jk: (steps, atoms) their target distributions, without gradients.
    """
    return (logit_cjk.log_softmax(dim=-1) * (target_jk / -logit_cjk.shape[:2].numel())).sum()


@shaped
def critic_loss(q_cj: Tensor, target_j: Tensor) -> Tensor:
    """E (Q − y)², over both twins.

    Args:
        q_cj: (twins, steps) values of the actions that were taken.
        target_j: (steps,) their targets, without gradients.
    """
    return (q_cj - target_j).square().mean()


@shaped
def actor_loss(q_j: Tensor, entropy_j: Tensor, alpha: float) -> Tensor:
    """−E (Q + α H).

    Args:
        q_j: (steps,) the critics' value of the actor's proposal.
        entropy_j: (steps,) that proposal's entropy.
    """
    return -q_j.add(entropy_j, alpha=alpha).mean()


@shaped
def imitation_loss(log_probability_ja: Tensor, q_ja: Tensor, alpha: float) -> Tensor:
    """The cross-entropy from softmax(Q / α), which is where the loss above is least too.

    That loss's gradient for an action is in proportion to its probability, so an action once dropped stays dropped.

    Args:
        log_probability_ja: (steps, actions) the actor's.
        q_ja: (steps, actions) the critics' values, without gradients; far below the rest if illegal.
    """
    gap_ja = q_ja - q_ja.amax(dim=-1, keepdim=True)
    return -((gap_ja / max(alpha, 1e-20)).softmax(dim=-1) * log_probability_ja).sum(dim=-1).mean()


@shaped
def prediction_loss(predicted_jf: Tensor, actual_jf: Tensor) -> Tensor:
    """The squared error, with each column in units of its own root mean square, so that small ones count too.

    Args:
        predicted_jf: (steps, features + 1) what the memory expects of each step.
        actual_jf: (steps, features + 1) the change in the features, then the reward.
    """
    return functional.mse_loss(predicted_jf, actual_jf * (actual_jf.square().mean(dim=0) + 1e-6).rsqrt())


@shaped
def temperature_loss(log_alpha: Tensor, entropy_j: Tensor, target: float) -> Tensor:
    """log α (E H − H*): the temperature rises while the entropy is below its target.

    Args:
        entropy_j: (steps,) the entropy of the actor's proposals.
    """
    return log_alpha * (entropy_j.detach().mean() - target)


@shaped
def activity_penalty(output_jh: Tensor) -> Tensor:
    """E ‖h‖².

    Args:
        output_jh: (steps, hidden) the cell's outputs.
    """
    return output_jh.square().sum(dim=-1).mean()


def weight_penalty(modules: Iterable[nn.Module]) -> Tensor:
    """Σ W² over the weight matrices, whatever they are called."""
    named = [pair for module in modules for pair in module.named_parameters()]
    return torch.stack([w.abs().square().sum() for name, w in named if w.ndim > 1 and "bias" not in name]).sum()


@shaped
def jacobian_penalty(cell: nn.Module, input_ji: Tensor, state_jm: Tensor, probe_jm: Tensor) -> Tensor:
    """E ‖∂s′/∂s‖², as E ‖vᵀ ∂s′/∂s‖², which suits any cell.

    Args:
        input_ji: (steps, inputs) the cell's inputs.
        state_jm: (steps, state) its states before them.
        probe_jm: (steps, state) standard normal probes v.
    """
    state_jm = state_jm.detach().requires_grad_()
    _, next_state_jm = cell(input_ji, state_jm)
    (product_jm,) = torch.autograd.grad(next_state_jm, state_jm, probe_jm, create_graph=True)
    return product_jm.square().sum(dim=-1).mean()
