"""The losses of soft actor-critic (Haarnoja et al. 2018; Christodoulou 2019 for discrete actions).

They see only the steps that are learned from, along the axis j: padding and burn-in are dropped before any head
runs. `shaped` asserts the axes in each name. `alpha`, the temperature, is a scalar.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from rlrun.core.shapes import shaped


@shaped
def soft_target(
    reward_j: Tensor, discount_j: Tensor, next_q_j: Tensor, next_entropy_j: Tensor, alpha: Tensor
) -> Tensor:
    """y = r + γ (Q′ + α H′), shaped (steps,).

    Args:
        reward_j: (steps,) scaled rewards.
        discount_j: (steps,) γ; zero at a terminal state, but not at a time limit.
        next_q_j: (steps,) the target critics' value of the actor's next proposal.
        next_entropy_j: (steps,) that proposal's entropy.
    """
    return reward_j + discount_j * (next_q_j + alpha * next_entropy_j)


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
def critic_loss(q_cj: Tensor, target_j: Tensor) -> Tensor:
    """E (Q − y)², over both twins.

    Args:
        q_cj: (twins, steps) values of the actions that were taken.
        target_j: (steps,) their targets, without gradients.
    """
    return (q_cj - target_j).square().mean()


@shaped
def actor_loss(q_j: Tensor, entropy_j: Tensor, alpha: Tensor) -> Tensor:
    """−E (Q + α H).

    Args:
        q_j: (steps,) the critics' value of the actor's proposal.
        entropy_j: (steps,) that proposal's entropy.
    """
    return -(q_j + alpha * entropy_j).mean()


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
