"""Actions whose returns are still open when a rollout ends, since their agents are away and may yet be paid."""

import numpy as np

from rlrun.core.types import Array, State
from rlrun.teams.advantages import Credit, Experience, joined


class Unsettled:
    """Their sequences wait here, and are learned from once the agent acts again or the episode ends."""

    def __init__(self, gamma: float, length: int) -> None:
        self._gamma = gamma
        self._length = length
        self._held: Experience | None = None
        """In the reward's units. Only the open actions count as alive."""
        self._copy_b: Array = np.zeros(0, np.int64)
        self._discount_btn: Array = np.zeros(0)
        """From each action to the start of the next rollout."""

    def settle(self, credit: Credit) -> Experience | None:
        """Pays the held actions what this rollout earned them, and gives up those that are complete."""
        if self._held is None:
            return None
        earned_btn = self._discount_btn * credit.first_return_en[self._copy_b, None]
        held = self._held._replace(
            advantage_btn=self._held.advantage_btn + earned_btn, target_btn=self._held.target_btn + earned_btn
        )
        is_open_btn = credit.stays_open_en[self._copy_b, None]
        self._keep(held.only(is_open_btn), self._copy_b, self._discount_btn * self._gamma**self._length)
        settled = held.only(~is_open_btn)
        return settled.take(settled.rows_in_use) if settled.alive_btn.any() else None

    def hold(self, opened: Experience, copies: int) -> None:
        """`opened` is a whole rollout's sequences, in which only the open actions count as alive."""
        sequences, window, agents = opened.alive_btn.shape
        number_b, copy_b = np.divmod(np.arange(sequences), copies)
        time_bt = number_b[:, None] * window + np.arange(window)
        discount_bt = self._gamma ** np.maximum(self._length - time_bt, 0)
        discount_btn = np.repeat(discount_bt[..., None], agents, axis=-1)
        if self._held is not None:
            opened = joined(self._held, opened)
            copy_b = np.concatenate([self._copy_b, copy_b])
            discount_btn = np.concatenate([self._discount_btn, discount_btn])
        self._keep(opened, copy_b, discount_btn)

    def _keep(self, held: Experience, copy_b: Array, discount_btn: Array) -> None:
        rows = held.rows_in_use
        self._held = held.take(rows) if len(rows) else None
        self._copy_b = copy_b[rows]
        self._discount_btn = discount_btn[rows]

    def state(self) -> State | None:
        if self._held is None:
            return None
        return {"held": list(self._held), "copy": self._copy_b, "discount": self._discount_btn}

    def restore(self, state: State | None) -> None:
        self._held = None
        if state:
            self._keep(Experience(*state["held"]), state["copy"], state["discount"])
