"""A prediction task as a list of what can happen, with its true values and state weighting solved from that."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rlrun.core.errors import InputError, first_of
from rlrun.core.types import Array, Rng
from rlrun.linear.tasks.chains import Sparse, discounted_sums, long_run_shares


class Outcomes(NamedTuple):
    """A row for each thing that an action can lead to. An episode ends by moving to a start state."""

    state_x: Array
    action_x: Array
    next_state_x: Array
    chance_x: Array
    rewards_xk: Array
    discount_xk: Array
    ends_x: Array

    def only(self, rows: Array) -> "Outcomes":
        return Outcomes(*(column[rows] for column in self))

    def in_order(self) -> "Outcomes":
        """By state, action and next state, without what has no chance."""
        order = np.lexsort((self.next_state_x, self.action_x, self.state_x))
        return self.only(order[self.chance_x[order] > 0])

    def moves(self, weight_x: Array, states: int) -> Sparse:
        """From state to state, with each outcome's chance times its weight."""
        moves_sz = sparse.csr_array((self.chance_x * weight_x, (self.state_x, self.next_state_x)), (states, states))
        moves_sz.eliminate_zeros()
        return moves_sz


@dataclass(frozen=True, eq=False)
class Task:
    outcomes: Outcomes
    """In order, and only of actions that the behaviour takes."""
    features_sf: Sparse
    behavior_sa: Array
    target_ksa: Array
    """A row of zeros means that the question is not active in that state."""
    start_s: Array
    initial_weights_f: Array | None = None
    draw_features: Callable[[Rng], Array] | None = None
    """If set, each repetition has features of its own."""
    stated_xi: tuple[float, float] | None = None
    map_shape: tuple[int, int] | None = None
    """Rows and columns, if the states form a map."""
    map_starts_at_top: bool = False
    weighs_uniformly: bool = False

    @cached_property
    def active_ks(self) -> Array:
        return np.asarray(self.target_ksa.any(axis=-1))

    @cached_property
    def mu_x(self) -> Array:
        return np.asarray(self.behavior_sa[self.outcomes.state_x, self.outcomes.action_x])

    def pi_x(self, question: int) -> Array:
        return np.asarray(self.target_ksa[question, self.outcomes.state_x, self.outcomes.action_x])

    @cached_property
    def behavior_sz(self) -> Sparse:
        return self.outcomes.moves(self.mu_x, len(self.start_s))

    @cached_property
    def weighting_s(self) -> Array:
        """The long-run share of time that the behaviour spends in each state, from the start."""
        return long_run_shares(self.behavior_sz, self.start_s)

    @cached_property
    def weighting_ks(self) -> Array:
        """The weighting over each question's active states, summing to 1."""
        weighting_ks = (1.0 if self.weighs_uniformly else self.weighting_s) * self.active_ks
        if (question := first_of(np.flatnonzero(weighting_ks.sum(axis=1) < 1e-200))) is not None:
            raise InputError(f"target[{question}] is active only in states that the behaviour leaves for good.")
        return np.asarray(weighting_ks / weighting_ks.sum(axis=1, keepdims=True))

    @cached_property
    def bellman(self) -> list[tuple[Array, Sparse]]:
        """Under each target: the expected reward in each state, and the discounted moves."""
        outcomes, states, pairs = self.outcomes, len(self.start_s), []
        for question, (reward_x, gamma_x) in enumerate(zip(outcomes.rewards_xk.T, outcomes.discount_xk.T, strict=True)):
            pi_x = self.pi_x(question)
            rewards_s = np.bincount(outcomes.state_x, pi_x * outcomes.chance_x * reward_x, states)
            pairs.append((rewards_s, outcomes.moves(pi_x * gamma_x, states)))
        return pairs

    @cached_property
    def values_ks(self) -> Array:
        values = [discounted_sums(moves_sz, rewards_s) for rewards_s, moves_sz in self.bellman]
        if (question := first_of(place for place, values_s in enumerate(values) if values_s is None)) is not None:
            raise InputError(
                f"target[{question}] has no finite values: it can go on for ever with a discount of 1. "
                "Lower the discount, or give the transitions that end an episode a discount of 0."
            )
        return np.array(values)

    @cached_property
    def xi(self) -> tuple[float, float]:
        """ABTD's ξ₀ and ξₘ: one over the largest and the smallest max(π, μ) among actions that μ takes."""
        likelier = np.maximum(self.target_ksa, self.behavior_sa)[:, self.behavior_sa > 0]
        return self.stated_xi or (1 / likelier.max(), 1 / likelier.min())
