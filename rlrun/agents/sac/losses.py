"""The losses of soft actor-critic (Haarnoja et al. 2018; Christodoulou 2019 for discrete actions).

They see only real steps: padding and burn-in are dropped before any head runs.
Axes are as in `networks`.
"""

import torch
from torch import Tensor

from rlrun.agents.sac.networks import Actor, RecurrentEncoder


def soft_target(reward_n: Tensor, discount_n: Tensor, q_n: Tensor, entropy_n: Tensor, alpha: Tensor) -> Tensor:
    """y = r + γ (Q′ + α H′). The discount is zero at a terminal state, but not at a time limit."""
    return reward_n + discount_n * (q_n + alpha * entropy_n)


def lambda_target(target_n: Tensor, next_q_n: Tensor, mask_bt: Tensor, decay: float) -> Tensor:
    """Peng's Q(λ) along each sequence: Gₜ = yₜ + γλ (Gₜ₊₁ − Q′ₜ), and G = y at its last step."""
    sum_bt = target_n.new_zeros(mask_bt.shape)
    target_bt, next_q_bt = sum_bt.masked_scatter(mask_bt, target_n), sum_bt.masked_scatter(mask_bt, next_q_n)
    sum_bt[:, :-1] = decay * (target_bt[:, 1:] - next_q_bt[:, :-1]) * mask_bt[:, 1:]
    # A discounted sum from the right, in log T doublings.
    span = 1
    while span < mask_bt.shape[1]:
        sum_bt[:, :-span] += decay**span * sum_bt[:, span:]
        span *= 2
    return target_n + sum_bt[mask_bt]


def critic_loss(q_kn: Tensor, target_n: Tensor) -> Tensor:
    """E (Q − y)², over both twins."""
    return (q_kn - target_n).square().mean()


def actor_loss(q_n: Tensor, entropy_n: Tensor, alpha: Tensor) -> Tensor:
    """−E (Q + α H)."""
    return -(q_n + alpha * entropy_n).mean()


def temperature_loss(log_alpha: Tensor, entropy: Tensor, target: float) -> Tensor:
    """log α (H − H*): the temperature rises while the entropy is below its target."""
    return log_alpha * (entropy.detach() - target)


def activity_penalty(output_nh: Tensor) -> Tensor:
    """E ‖h‖²."""
    return output_nh.square().sum(dim=-1).mean()


def weight_penalty(actor: Actor) -> Tensor:
    """Σ W², biases aside."""
    return torch.stack([w.square().sum() for name, w in actor.named_parameters() if "weight" in name]).sum()


def jacobian_penalty(encoder: RecurrentEncoder, input_ni: Tensor, state_ns: Tensor, probe_ns: Tensor) -> Tensor:
    """E ‖∂s′/∂s‖², as E ‖vᵀ ∂s′/∂s‖² for a standard normal probe v, which suits any cell."""
    state_ns = state_ns.detach().requires_grad_()
    _, next_state_ns = encoder.step(input_ni, state_ns)
    (product_ns,) = torch.autograd.grad(next_state_ns, state_ns, probe_ns, create_graph=True)
    return product_ns.square().sum(dim=-1).mean()
