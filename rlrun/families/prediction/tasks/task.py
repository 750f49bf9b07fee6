"""A prediction task as tables, with its true values and state weighting solved from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.types import Array, Rng


@dataclass(frozen=True, eq=False)
class Task:
    transitions_saz: Array
    rewards_ksaz: Array
    discount_ksaz: Array
    features_sf: Array
    behavior_sa: Array
    target_ksa: Array
    """A row of zeros means that the question is not active in that state."""
    start_s: Array
    initial_weights_f: Array | None = None
    draw_features: Callable[[Rng], Array] | None = None
    """If set, each run has features of its own."""
    stated_xi: tuple[float, float] | None = None
    map_shape: tuple[int, int] | None = None
    """Rows and columns, if the states form a map."""

    @cached_property
    def active_ks(self) -> Array:
        return np.asarray(self.target_ksa.any(axis=-1))

    @cached_property
    def weighting_s(self) -> Array:
        """The long-run share of time that the behaviour spends in each state, from the start."""
        moves_sz = np.einsum("sa,saz->sz", self.behavior_sa, self.transitions_saz)
        # A chain that also stands still has the same limit, and reaches it even if the first is periodic.
        power_sz = (moves_sz + np.eye(len(moves_sz))) / 2
        for _ in range(64):
            previous_sz, power_sz = power_sz, power_sz @ power_sz
            power_sz /= power_sz.sum(axis=1, keepdims=True)
            if np.allclose(power_sz, previous_sz, rtol=1e-14, atol=1e-300):
                break
        return np.asarray(self.start_s @ power_sz)

    @cached_property
    def weighting_ks(self) -> Array:
        """The weighting over each question's active states, summing to 1."""
        weighting_ks = self.weighting_s * self.active_ks
        for question in np.flatnonzero(weighting_ks.sum(axis=1) < 1e-200):
            raise InputError(f"target[{question}] is active only in states that the behaviour leaves for good.")
        return np.asarray(weighting_ks / weighting_ks.sum(axis=1, keepdims=True))

    @cached_property
    def bellman(self) -> tuple[Array, Array]:
        """Under each target: the expected reward (k, s), and the discounted moves (k, s, z)."""
        rewards_ks, moves_ksz = (
            np.einsum("ksa,saz,ksaz->ks" + kept, self.target_ksa, self.transitions_saz, table)
            for table, kept in ((self.rewards_ksaz, ""), (self.discount_ksaz, "z"))
        )
        return rewards_ks, moves_ksz

    @cached_property
    def values_ks(self) -> Array:
        values = []
        for question, (rewards_s, moves_sz) in enumerate(zip(*self.bellman, strict=True)):
            system_sz = np.eye(len(moves_sz)) - moves_sz
            if np.linalg.cond(system_sz, 1) > 1e12:
                raise InputError(
                    f"target[{question}] has no finite values: it can go on for ever with a discount of 1. "
                    "Give the transitions that end an episode a discount of 0."
                )
            values.append(np.linalg.solve(system_sz, rewards_s))
        return np.array(values)

    @cached_property
    def xi(self) -> tuple[float, float]:
        """ABTD's ξ₀ and ξₘ: one over the largest and the smallest max(π, μ) among actions that μ takes."""
        likelier = np.maximum(self.target_ksa, self.behavior_sa)[:, self.behavior_sa > 0]
        return self.stated_xi or (1 / likelier.max(), 1 / likelier.min())
