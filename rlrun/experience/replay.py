"""Replay of episodes, from which sequences are sampled. A single transition is a sequence of one step."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from rlrun.core.errors import SettingError
from rlrun.core.ring import Ring
from rlrun.core.types import Array, Rng, State
from rlrun.envs.simulator import Seen
from rlrun.experience.config import LstmReplay, TransitionReplay
from rlrun.experience.rows import RowFormat, Sequences


class _Lane:
    """One copy of the env's ring of rows, one per observation, and a ring of the sequences that they are cut into.

    Every step is learned from in exactly one sequence, so a uniform draw of sequences is uniform over steps too.
    """

    def __init__(self, config: TransitionReplay, row_format: RowFormat, copies: int) -> None:
        self.capacity, self._config = config.capacity // copies, config
        self.window = config.window if isinstance(config, LstmReplay) else 1
        self.burn_in = config.history if isinstance(config, LstmReplay) else 0
        self._rows = Ring.empty(self.capacity, row_format.dtype)
        self._format = row_format
        # Per sequence: its first row, the first row that it learns from, and its last row.
        self._sequences = np.zeros((self.capacity, 3), np.int64)
        self._position = self._oldest = self._next_sequence = self._steps = 0

    def __len__(self) -> int:
        """The steps that can be sampled."""
        return self._steps

    @property
    def can_go_on(self) -> bool:
        """False if the latest row was lost, so that no step can follow it."""
        return self._position > 0

    def begin(self, seen: Seen) -> None:
        """Start an episode. It has no previous action, and the actor's state is zero."""
        self._position = 0
        self._write(seen, 0, 0)

    def add(self, action: Array, seen: Seen, state: Array) -> None:
        """Add a step. `seen` is where it led; `state` is the actor's after choosing `action`."""
        row, steps_before = self._rows.count - 1, self._position - 1
        if self.window is None and steps_before + 2 > self.capacity:
            share = "its copy's share of " if self.capacity < self._config.capacity else ""
            raise SettingError(
                f"An episode is longer than {share}buffer.capacity={self._config.capacity}. Raise that, "
                "set buffer.window, or end episodes with env.kwargs.max_episode_steps."
            )
        self._write(seen, action, state)
        if steps_before % (self.window or self.capacity) == 0:
            self._sequences[self._next_sequence % self.capacity, :2] = row - min(self.burn_in, steps_before), row
            self._next_sequence += 1
        self._sequences[(self._next_sequence - 1) % self.capacity, 2] = row + 1
        self._steps += 1

    def _write(self, seen: Seen, action: Any, state: Any) -> None:
        overwritten = self._rows.count - self.capacity
        while self._oldest < self._next_sequence:
            first, learned, last = self._sequences[self._oldest % self.capacity].tolist()
            if first > overwritten:
                break
            self._steps -= last - learned
            self._oldest += 1
        self._position += 1
        self._rows.append(self._format.row(seen, action, state, self._position))

    @property
    def sequence_count(self) -> int:
        return self._next_sequence - self._oldest

    def bounds(self, places: Array) -> Array:
        """The first, first learned and last row of these sequences, counted from the oldest."""
        return np.asarray(self._sequences[(self._oldest + places) % self.capacity])

    def transitions(self, first_b: Array, n_step: int, gamma: float) -> tuple[Array, Array]:
        """Pairs of rows, `n_step` apart unless the episode or the ring ends sooner, and how far apart each is."""
        slots, row_bt = self._rows.slots, first_b[:, None] + np.arange(n_step + 1)
        slot_bt = row_bt % self.capacity
        position_bt = slots["position"][slot_bt]
        follows_bt = (position_bt[:, 1:] == position_bt[:, :-1] + 1) & (row_bt[:, 1:] < self._rows.count)
        counts_bt = np.logical_and.accumulate(follows_bt, axis=1)
        span_b = counts_bt.sum(axis=1)
        pair_bt = slots.take(np.stack([first_b, first_b + span_b], axis=1) % self.capacity)
        pair_bt["previous_action"][:, 1] = slots["previous_action"][slot_bt[:, 1]]
        reward_bt = np.where(counts_bt, slots["previous_reward"][slot_bt[:, 1:]], 0)
        pair_bt["previous_reward"][:, 1] = reward_bt @ gamma ** np.arange(n_step)
        return pair_bt, span_b

    @property
    def rows(self) -> Ring:
        return self._rows

    def restore(self, rows: Ring) -> None:
        self._rows = rows
        self._find_sequences()

    def _find_sequences(self) -> None:
        """From the rows' positions alone. A sequence that lacks one of its first rows is left out."""
        rows = self._rows
        positions = np.concatenate([view["position"] for view in rows.views(rows.oldest, rows.count)], dtype=np.int64)
        follows = np.append(False, (positions[1:] == positions[:-1] + 1) & (positions[:-1] > 0))
        breaks = np.append(np.flatnonzero(~follows), len(positions))
        steps_before = positions[:-1] - 1
        learned = np.flatnonzero(follows[1:] & (steps_before % (self.window or self.capacity) == 0))
        stretch = np.searchsorted(breaks, learned, side="right")
        first = learned - np.minimum(self.burn_in, steps_before[learned])
        last = np.minimum(learned + (self.window or self.capacity), breaks[stretch] - 1)
        whole = np.stack([first, learned, last], axis=1)[first >= breaks[stretch - 1]] + rows.oldest
        self._sequences[: len(whole)] = whole
        self._oldest, self._next_sequence, self._steps = 0, len(whole), int((whole[:, 2] - whole[:, 1]).sum())
        self._position = int(positions[-1]) if len(positions) else 0
        # An episode's first row is in no sequence until a step follows it.
        if self._position > 1 and not (len(whole) and whole[-1, 2] == rows.count - 1):
            self._position = 0


class EpisodeReplay:
    """A lane for each copy of the env, so that an episode's rows lie together. They share the capacity equally."""

    def __init__(self, config: TransitionReplay, row_format: RowFormat, rng: Rng, copies: int = 1) -> None:
        self._lanes = [_Lane(config, row_format, copies) for _ in range(copies)]
        self.capacity, self.batch_size, self._rng = config.capacity, config.batch_size, rng
        self._format = row_format

    def __len__(self) -> int:
        """The steps that can be sampled."""
        return sum(map(len, self._lanes))

    @property
    def lost(self) -> int:
        return sum(lane.rows.lost for lane in self._lanes)

    def can_go_on(self, copy: int = 0) -> bool:
        return self._lanes[copy].can_go_on

    def begin(self, seen: Seen, copy: int = 0) -> None:
        self._lanes[copy].begin(seen)

    def add(self, action: Array, seen: Seen, state: Array, copy: int = 0) -> None:
        self._lanes[copy].add(action, seen, state)

    def sample(self, n_step: int = 1, gamma: float = 1.0, reward_unit: float = 1.0) -> Sequences:
        """`batch_size` different sequences, or all of them if there are fewer. `n_step` is for single transitions."""
        edges = [0, *accumulate(lane.sequence_count for lane in self._lanes)]
        chosen_b = self._rng.choice(edges[-1], min(self.batch_size, edges[-1]), replace=False)
        shares = [chosen_b[(chosen_b >= low) & (chosen_b < high)] - low for low, high in pairwise(edges)]
        bounds = [lane.bounds(share).T[..., None] for lane, share in zip(self._lanes, shares, strict=True)]
        first_b1, learned_b1, last_b1 = _joined(bounds, axis=1)
        offset_t = np.arange((last_b1 - first_b1).max() + 1)
        drawn = zip(self._lanes, bounds, strict=True)
        span_b: Array | int
        if n_step > 1:
            pairs, spans = zip(*(lane.transitions(rows[0, :, 0], n_step, gamma) for lane, rows in drawn), strict=True)
            row_bt, span_b = _joined(pairs), _joined(spans)
        else:
            places = [(lane, np.minimum(first + offset_t, last) % lane.capacity) for lane, (first, _, last) in drawn]
            row_bt, span_b = _joined([lane.rows.slots.take(slot_bt) for lane, slot_bt in places]), 1
        mask_bt = (first_b1 + offset_t >= learned_b1) & (first_b1 + offset_t < last_b1)
        return self._format.sequences(row_bt, mask_bt, reward_unit, span_b=span_b)

    def _names(self) -> list[str]:
        return ["rows", *(f"copy{copy}" for copy in range(1, len(self._lanes)))]

    def state(self) -> State:
        rings = {name: lane.rows for name, lane in zip(self._names(), self._lanes, strict=True)}
        return {**rings, "rng": self._rng.bit_generator.state}

    def restore(self, state: State) -> None:
        self._rng.bit_generator.state = state["rng"]
        for name, lane in zip(self._names(), self._lanes, strict=True):
            lane.restore(state[name])


def _joined(arrays: Sequence[Array], axis: int = 0) -> Array:
    # Left to itself, NumPy drops the padding that keeps a row's fields aligned.
    return np.concatenate(arrays, axis, dtype=arrays[0].dtype) if len(arrays) > 1 else arrays[0]
