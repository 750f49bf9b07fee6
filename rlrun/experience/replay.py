"""Replay of episodes, from which sequences are sampled. A single transition is a sequence of one step."""

import numpy as np

from rlrun.core.errors import SettingError
from rlrun.core.ring import Ring
from rlrun.core.types import Array, Rng, State
from rlrun.envs.reading import Seen
from rlrun.experience.config import LstmReplay, TransitionReplay
from rlrun.experience.priorities import Priorities
from rlrun.experience.rows import RowFormat, Sequences

_NONE = -1


def ring_name(copies: int) -> str:
    return "rows" if copies == 1 else "shared"


def reach_of(copies: int) -> int:
    """The most rows by which a step's start can lie before its end."""
    return 1 if copies == 1 else 3 * copies


class EpisodeReplay:
    """One ring has a row for each observation of every copy, as they came. Links join the rows of an episode.

    Every step is learned from in exactly one sequence, so an even draw of sequences is even over steps too.
    A sequence is known by its *head*: the number of the row where its first such step ends.
    All else follows from the rows, so only they and the priorities are stored.
    """

    def __init__(self, config: TransitionReplay, row_format: RowFormat, rng: Rng, copies: int = 1) -> None:
        self.capacity = capacity = config.capacity
        self.batch_size = config.batch_size
        self._window = config.window if isinstance(config, LstmReplay) else 1
        self._burn_in = config.history if isinstance(config, LstmReplay) else 0
        self._recency = config.recency or 1
        self._format = row_format
        self._rng = rng
        self._reach = reach_of(copies)
        self._rows = Ring.empty(capacity, row_format.dtype)
        # By slot. A row with no neighbour links to itself.
        self._next = np.zeros(capacity, np.int64)
        self._previous = np.zeros(capacity, np.int64)
        self._head_of = np.zeros(capacity, np.int64)
        self._latest_e = np.full(copies, _NONE)
        self._heads = Ring.empty(capacity, np.dtype(np.int64))
        self._dropped = 0
        self.priorities = Priorities(capacity, config.priority, config.correction) if config.priority else None

    def __len__(self) -> int:
        """The steps that can be sampled."""
        return int((self._head_of >= self._least_head).sum())

    @property
    def _least_head(self) -> int:
        """The start of an earlier one's first step may have been overwritten."""
        return max(1, self._rows.count - self.capacity + self._reach)

    @property
    def lost(self) -> int:
        return self._rows.lost

    def can_go_on(self) -> Array:
        """False for a copy whose latest row was lost, so that no step can follow it."""
        return np.asarray(self._latest_e != _NONE)

    def begin(self, seen: Seen) -> None:
        """Start episodes. They have no previous action, and the actor's state is zero."""
        slot_c = self._write(self._format.rows(seen, 0, 0, 1), seen.copy_c)
        self._previous[slot_c] = slot_c
        self._head_of[slot_c] = _NONE

    def add(self, seen: Seen, action_ca: Array, state_cm: Array) -> None:
        """Add steps. `seen` is where they led; `state_cm` is the actor's after choosing `action_ca`."""
        start_c = self._latest_e[seen.copy_c]
        position_c = self._rows.slots["position"][start_c]
        row_c = np.arange(self._rows.count, self._rows.count + len(start_c))
        head_c = np.where(self._starts_a_sequence(position_c), row_c, self._head_of[start_c])
        slot_c = self._write(self._format.rows(seen, action_ca, state_cm, position_c + 1), seen.copy_c)
        self._next[start_c] = slot_c
        self._previous[slot_c] = start_c
        self._head_of[slot_c] = head_c
        is_head_c = head_c == row_c
        self._heads.extend(row_c[is_head_c])
        if self.priorities:
            self.priorities.add(slot_c[is_head_c])
        if self._window is None and head_c.min() < self._least_head:
            share = "its copy's share of " if len(self._latest_e) > 1 else ""
            raise SettingError(
                f"An episode is longer than {share}buffer.capacity={self.capacity}. Raise that, "
                "set buffer.window, or end episodes with env.kwargs.max_episode_steps."
            )

    def _starts_a_sequence(self, position: Array) -> Array:
        return np.asarray(position == 1 if self._window is None else (position - 1) % self._window == 0)

    def _write(self, rows: Array, copy_c: Array) -> Array:
        """Gives their slots."""
        least_before = self._least_head
        slot_c = np.arange(self._rows.count, self._rows.count + len(rows)) % self.capacity
        if self._rows.count + len(rows) > self.capacity:
            following_c = self._next[slot_c[max(0, self.capacity - self._rows.count) :]]
            self._previous[following_c] = following_c
        self._rows.extend(rows)
        self._next[slot_c] = slot_c
        self._latest_e[copy_c] = slot_c
        if self._least_head > least_before:
            leaving_r = np.arange(least_before, self._least_head)
            leaving_r = leaving_r[self._head_of[leaving_r % self.capacity] == leaving_r]
            self._dropped += len(leaving_r)
            if self.priorities:
                self.priorities.remove(leaving_r % self.capacity)
        return slot_c

    @property
    def sequence_count(self) -> int:
        return self._heads.count - self._dropped

    def sample(self, n_step: int = 1, gamma: float = 1.0, reward_unit: float = 1.0) -> Sequences:
        """`n_step` is for single transitions. Without priorities, a batch is no larger than what is stored."""
        weight_b = None
        if self.priorities:
            end_b, weight_b = self.priorities.draw(self.batch_size, self._rng)
        else:
            end_b = self._draw()
        span_b: Array | int = 1
        if self._window == 1 and not self._burn_in:
            row_bt, span_b = self._transitions(end_b, n_step, gamma)
            mask_bt = np.tile([True, False], (len(end_b), 1))
        else:
            row_bt, mask_bt = self._sequences(end_b)
        return self._format.sequences(row_bt, mask_bt, reward_unit, span_b=span_b, slot_b=end_b, weight_b=weight_b)

    def _draw(self) -> Array:
        """The slot at which each sequence's first step ends."""
        count = self.sequence_count
        size = min(self.batch_size, count)
        if self._recency == 1:
            number_b = self._rng.choice(count, size, replace=False)
        else:
            number_b = count - 1 - (count * self._rng.random(size) ** self._recency).astype(np.int64)
        return np.asarray(self._heads.slots.take(self._dropped + number_b, mode="wrap") % self.capacity)

    def _walk(self, slot_b: Array, links: Array, steps: int | None) -> Array:
        """Shaped (b, t): these slots, and where up to `steps` links lead from them."""
        visited = [slot_b]
        while len(visited) <= (self.capacity if steps is None else steps):
            visited.append(links.take(visited[-1]))
            if len(visited) % 16 == 0 and np.array_equal(visited[-1], visited[-2]):
                break
        return np.array(visited).T

    def _transitions(self, end_b: Array, n_step: int, gamma: float) -> tuple[Array, Array]:
        """Pairs of rows, `n_step` apart unless the episode or the ring ends sooner, and how far apart each is."""
        slots = self._rows.slots
        slot_bt = self._walk(self._previous[end_b], self._next, n_step)
        is_step_bt = slot_bt[:, 1:] != slot_bt[:, :-1]
        pair_bt = slots.take(slot_bt[:, [0, -1]])
        if n_step > 1:
            pair_bt["previous_action"][:, 1] = slots["previous_action"][end_b]
            reward_bt = slots["previous_reward"][slot_bt[:, 1:]] * is_step_bt
            pair_bt["previous_reward"][:, 1] = reward_bt @ gamma ** np.arange(reward_bt.shape[1])
        return pair_bt, is_step_bt.sum(axis=1)

    def _sequences(self, end_b: Array) -> tuple[Array, Array]:
        """Each from its burn-in on, which is shorter where the episode, or what is left of it, begins later."""
        position = self._rows.slots["position"]
        learned_b = self._previous[end_b]
        first_b = self._walk(learned_b, self._previous, self._burn_in)[:, -1]
        burn_in_b1 = (position[learned_b] - position[first_b]).astype(np.int64)[:, None]
        slot_bt = self._walk(first_b, self._next, self._window and int(burn_in_b1.max()) + self._window)
        last_b1 = (position[slot_bt[:, -1]] - position[first_b]).astype(np.int64)[:, None]
        if self._window:
            last_b1 = np.minimum(last_b1, burn_in_b1 + self._window)
        offset_t = np.arange(last_b1.max() + 1)
        slot_bt = slot_bt[np.arange(len(end_b))[:, None], np.minimum(offset_t, last_b1)]
        return self._rows.slots.take(slot_bt), (offset_t >= burn_in_b1) & (offset_t < last_b1)

    def state(self) -> State:
        state = {ring_name(len(self._latest_e)): self._rows, "rng": self._rng.bit_generator.state}
        if self.priorities:
            state["priorities"] = self.priorities.state(min(self._rows.count, self.capacity))
        return state

    def restore(self, state: State) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._rows = state[ring_name(len(self._latest_e))]
        self._link_rows()
        row_r = np.arange(self._rows.oldest, self._rows.count)
        heads = row_r[(self._head_of[row_r % self.capacity] == row_r) & (row_r >= self._least_head)]
        self._heads = Ring.empty(self.capacity, np.dtype(np.int64))
        self._heads.extend(heads)
        self._dropped = 0
        if self.priorities:
            self.priorities.restore(state["priorities"], np.isin(np.arange(self.capacity), heads % self.capacity))

    def _link_rows(self) -> None:
        """From the rows' copies and positions alone. No link crosses a lost row, which may have been any copy's."""
        row_r = np.arange(self._rows.oldest, self._rows.count)
        position_r = self._rows.slots["position"][row_r % self.capacity].astype(np.int64)
        copy_r = self._format.copies_of(self._rows.slots)[row_r % self.capacity]
        losses_r = (position_r == 0).cumsum()
        order = np.argsort(copy_r, kind="stable")
        row_r, position_r, copy_r, losses_r = row_r[order], position_r[order], copy_r[order], losses_r[order]
        slot_r = row_r % self.capacity
        follows_r = np.zeros(len(row_r), bool)
        follows_r[1:] = (np.diff(position_r) == 1) & (np.diff(copy_r) == 0) & (np.diff(losses_r) == 0)
        follows_r &= position_r > 1
        self._previous[slot_r] = np.where(follows_r, np.roll(slot_r, 1), slot_r)
        self._next[slot_r] = np.where(np.roll(follows_r, -1), np.roll(slot_r, -1), slot_r)
        is_head_r = follows_r & self._starts_a_sequence(position_r - 1)
        latest_mark_r = np.maximum.accumulate(np.where(is_head_r | ~follows_r, np.arange(len(row_r)), 0))
        self._head_of[slot_r] = np.where(is_head_r, row_r, _NONE)[latest_mark_r]
        is_sound_r = (position_r > 0) & (losses_r == losses_r.max(initial=0))
        is_latest_r = np.diff(copy_r, append=_NONE) != 0
        # A whole episode that has lost its start is in no sequence.
        if self._window is None:
            is_sound_r &= (position_r == 1) | (self._head_of[slot_r] >= self._least_head)
        self._latest_e[:] = _NONE
        self._latest_e[copy_r[is_sound_r & is_latest_r]] = slot_r[is_sound_r & is_latest_r]
