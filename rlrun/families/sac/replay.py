"""Replay of episodes, from which sequences are sampled. A single transition is a sequence of one step."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.core.errors import RunError
from rlrun.core.ring import Ring
from rlrun.core.types import Array, Rng, State
from rlrun.envs.spaces import Observation, Part
from rlrun.families.sac.config import LstmReplay, TransitionReplay


@dataclass(frozen=True)
class Batch:
    """Sequences of rows. A row is what the agent knew at one moment, so a step leads from row t to row t + 1.

    That step took `previous_action_bta[:, t + 1]` and earned `previous_reward_bt[:, t + 1]`. Short sequences are
    padded with copies of their last row.
    """

    observation: Observation
    """Each part is (b, t, ...), in its own type."""
    previous_action_bta: Array
    previous_reward_bt: Array
    terminated_bt: Array
    state_btm: Array
    """The actor's recurrent state just before it read the row."""
    mask_bt: Array
    """The rows where a step to learn from starts: neither burn-in, nor a last row, nor padding."""


def row_type(parts: list[Part], action_size: int, state_size: int) -> np.dtype[Any]:
    """`position` counts an episode's rows from 1, so that a row of zeros is known to be lost."""
    fields: list[tuple[Any, ...]] = [
        (f"observation{place}", part.dtype, part.shape) for place, part in enumerate(parts)
    ]
    fields += [("previous_action", "f4", (action_size,)), ("previous_reward", "f4"), ("state", "f4", (state_size,))]
    return np.dtype([*fields, ("position", "u4"), ("terminated", "?")], align=True)


class EpisodeReplay:
    """A ring of rows, one per observation, and a ring of the sequences that they are cut into.

    Every step is learned from in exactly one sequence, so a uniform draw of sequences is uniform over steps too.
    """

    def __init__(self, config: TransitionReplay, row: np.dtype[Any], rng: Rng) -> None:
        self.capacity, self.batch_size = config.capacity, config.batch_size
        self.window = config.window if isinstance(config, LstmReplay) else 1
        self.burn_in = config.burn_in if isinstance(config, LstmReplay) else 0
        self._rng, self._rows = rng, Ring.empty(self.capacity, row)
        self._parts = [name for name in row.names or () if name.startswith("observation")]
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

    def begin(self, observation: Observation) -> None:
        """Start an episode. It has no previous action or reward, and the actor's state is zero."""
        self._position = 0
        self._write(observation, 0, 0, 0, False)

    def add(self, action: Array, reward: float, observation: Observation, terminated: bool, state: Array) -> None:
        """Add a step. `observation` is where it led; `state` is the actor's after choosing `action`."""
        row, steps_before = self._rows.count - 1, self._position - 1
        if self.window is None and steps_before + 2 > self.capacity:
            raise RunError(
                f"An episode is longer than buffer.capacity={self.capacity}. Raise it, or set buffer.window."
            )
        self._write(observation, action, reward, state, terminated)
        if steps_before % (self.window or self.capacity) == 0:
            self._sequences[self._next_sequence % self.capacity, :2] = row - min(self.burn_in, steps_before), row
            self._next_sequence += 1
        self._sequences[(self._next_sequence - 1) % self.capacity, 2] = row + 1
        self._steps += 1

    def _write(self, observation: Observation, action: Any, reward: float, state: Any, terminated: bool) -> None:
        overwritten = self._rows.count - self.capacity
        while self._oldest < self._next_sequence:
            first, learned, last = self._sequences[self._oldest % self.capacity].tolist()
            if first > overwritten:
                break
            self._steps -= last - learned
            self._oldest += 1
        self._position += 1
        self._rows.append((*observation, action, reward, state, self._position, terminated))

    def sample(self) -> Batch:
        """`batch_size` different sequences, or all of them if there are fewer."""
        count = self._next_sequence - self._oldest
        chosen_b = self._oldest + self._rng.choice(count, min(self.batch_size, count), replace=False)
        first_b1, learned_b1, last_b1 = self._sequences[chosen_b % self.capacity].T[..., None]
        number_bt = first_b1 + np.arange((last_b1 - first_b1).max() + 1)
        row_bt = self._rows.slots.take(np.minimum(number_bt, last_b1) % self.capacity)
        return Batch(
            observation=[row_bt[name] for name in self._parts],
            previous_action_bta=row_bt["previous_action"],
            previous_reward_bt=row_bt["previous_reward"],
            terminated_bt=row_bt["terminated"],
            state_btm=row_bt["state"],
            mask_bt=(number_bt >= learned_b1) & (number_bt < last_b1),
        )

    def state(self) -> State:
        return {"rows": self._rows, "rng": self._rng.bit_generator.state}

    def restore(self, state: State) -> None:
        self._rows, self._rng.bit_generator.state = state["rows"], state["rng"]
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
        if not len(whole) or whole[-1, 2] != rows.count - 1:
            self._position = 0
