"""The steps that a batch is learned from, without its burn-in and padding."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from rlrun.core.types import Array
from rlrun.experience.replay import Batch


@dataclass(frozen=True)
class Steps:
    """A step leads from its start row to the next. Rows are counted through the whole batch."""

    mask_bt: Tensor
    start_j: Tensor
    end_j: Tensor
    action_ja: Tensor
    reward_j: Tensor
    discount_j: Tensor
    decision_d: Tensor
    """The rows where the actor decides: every end, and if it is to learn, every start. One pass serves both."""
    legal_da: Tensor | None
    _start_among_decisions_j: Tensor | None

    @classmethod
    def of(
        cls, batch: Batch, gamma: float, reward_scale: float, with_starts: bool, tensor: Callable[[Array], Tensor]
    ) -> Self:
        start_j = np.flatnonzero(batch.mask_bt)
        decision_d = end_j = start_j + 1
        if with_starts:
            decides = batch.mask_bt.flatten()
            decides[end_j] = True
            decision_d = np.flatnonzero(decides)
        length = batch.mask_bt.shape[1]
        end = np.divmod(end_j, length)
        discount_j = ~batch.terminated_bt[end] * (gamma if batch.span_b is None else gamma**batch.span_b)
        return cls(
            mask_bt=tensor(batch.mask_bt),
            start_j=tensor(start_j),
            end_j=tensor(end_j),
            action_ja=tensor(batch.previous_action_bta[end]),
            reward_j=tensor(batch.previous_reward_bt[end] * np.float32(reward_scale)),
            discount_j=tensor(discount_j.astype(np.float32)),
            decision_d=tensor(decision_d),
            legal_da=None if batch.legal_bta is None else tensor(batch.legal_bta[np.divmod(decision_d, length)]),
            _start_among_decisions_j=tensor(np.searchsorted(decision_d, start_j)) if with_starts else None,
        )

    def at_start(self, decided: Tensor) -> Tensor:
        """From a value for each decision, that of each step's start."""
        assert self._start_among_decisions_j is not None
        return decided.index_select(0, self._start_among_decisions_j)

    def at_end(self, decided: Tensor) -> Tensor:
        starts = self._start_among_decisions_j
        return decided if starts is None else decided.index_select(0, starts + 1)
