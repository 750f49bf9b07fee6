"""Replay of episodes, from which sequences or single transitions are sampled.

Axes: b sequence, t time, n flattened transitions, o observation, a action, s recurrent state.
"""

from dataclasses import dataclass

import numpy as np

from rlrun.config.sac import LstmReplay, RnnReplay, TransitionReplay
from rlrun.core.errors import RunError
from rlrun.core.types import Array, Rng, State


@dataclass(frozen=True)
class Transitions:
    """The steps that `Batch.mask_bt` marks, flattened, with the actor's state before and after each."""

    observation_no: Array
    action_na: Array
    reward_n: Array
    next_observation_no: Array
    terminated_n: Array
    state_ns: Array
    next_state_ns: Array


@dataclass(frozen=True)
class Batch:
    """Sequences of T steps, padded at the end with zeros.

    The first three arrays have T + 1 entries in time: what the agent knew before each step and
    after the last. So step t took `previous_action_bta[:, t + 1]` and earned `previous_reward_bt[:, t + 1]`.
    """

    observation_bto: Array
    previous_action_bta: Array
    previous_reward_bt: Array
    terminated_bt: Array
    mask_bt: Array
    """The steps to learn from: neither burn-in nor padding."""
    state_bs: Array
    """The actor's state before each sequence's first step; h then c for an LSTM."""
    next_state_bs: Array
    """The same, after that step."""
    transitions: Transitions | None = None


class EpisodeReplay:
    """A ring of rows, one per observation, and a ring of the sequences that they are cut into.

    Every step is learned from in exactly one sequence, so a uniform draw of sequences is uniform over
    steps too. Rows and sequences are numbered from the start of the run and stored modulo `capacity`.
    """

    def __init__(
        self, config: TransitionReplay, observation_size: int, action_size: int, state_size: int, rng: Rng
    ) -> None:
        self.capacity, self.batch_size = config.capacity, config.batch_size
        self.window = config.window if isinstance(config, LstmReplay) else 1
        self.burn_in = config.burn_in if isinstance(config, LstmReplay) else 0
        self._with_transitions = isinstance(config, RnnReplay)
        self._rng = rng
        shapes = {
            "observation": (observation_size,),
            "previous_action": (action_size,),
            "previous_reward": (),
            "terminated": (),
            "state": (state_size,),
        }
        self._rows = {name: np.zeros((self.capacity, *shape), np.float32) for name, shape in shapes.items()}
        # Per sequence: its first row, the first row that it learns from, and its last row.
        self._sequences = np.zeros((self.capacity, 3), np.int64)
        self._next_row = self._episode_row = self._oldest = self._next_sequence = self._steps = 0

    def __len__(self) -> int:
        """The steps that can be sampled."""
        return self._steps

    def begin(self, observation: Array) -> None:
        """Start an episode. It has no previous action or reward, and the actor's state is zero."""
        self._episode_row = self._next_row
        self._write(observation=observation, previous_action=0, previous_reward=0, terminated=0, state=0)

    def add(self, action: Array, reward: float, observation: Array, terminated: bool, state: Array) -> None:
        """Add a step. `observation` is where it led; `state` is the actor's after choosing `action`."""
        row = self._next_row - 1
        position = row - self._episode_row
        if self.window is None and position + 2 > self.capacity:
            raise RunError(
                f"An episode is longer than buffer.capacity={self.capacity}. Raise it, or set buffer.window."
            )
        self._write(
            observation=observation, previous_action=action, previous_reward=reward, terminated=terminated, state=state
        )
        if position % (self.window or self.capacity) == 0:
            self._sequences[self._next_sequence % self.capacity, :2] = row - min(self.burn_in, position), row
            self._next_sequence += 1
        self._sequences[(self._next_sequence - 1) % self.capacity, 2] = row + 1
        self._steps += 1

    def _write(self, **values: Array | float) -> None:
        overwritten = self._next_row - self.capacity
        while self._oldest < self._next_sequence:
            first, learned, last = self._sequences[self._oldest % self.capacity].tolist()
            if first > overwritten:
                break
            self._steps -= last - learned
            self._oldest += 1
        for name, value in values.items():
            self._rows[name][self._next_row % self.capacity] = value
        self._next_row += 1

    def sample(self) -> Batch:
        """`batch_size` different sequences, or all of them if there are fewer."""
        count = self._next_sequence - self._oldest
        chosen_b = self._oldest + self._rng.choice(count, min(self.batch_size, count), replace=False)
        first_b1, learned_b1, last_b1 = self._sequences[chosen_b % self.capacity].T[..., None]
        row_bt = first_b1 + np.arange((last_b1 - first_b1).max() + 1)
        slot_bt, padding_bt = row_bt % self.capacity, row_bt > last_b1
        mask_bt = (row_bt[:, :-1] >= learned_b1) & ~padding_bt[:, 1:]

        def padded(name: str) -> Array:
            values: Array = self._rows[name].take(slot_bt, axis=0)
            values[padding_bt] = 0
            return values

        return Batch(
            observation_bto=padded("observation"),
            previous_action_bta=padded("previous_action"),
            previous_reward_bt=padded("previous_reward"),
            terminated_bt=padded("terminated")[:, 1:],
            mask_bt=mask_bt,
            state_bs=self._rows["state"][slot_bt[:, 0]],
            next_state_bs=self._rows["state"][slot_bt[:, 1]],
            transitions=self._transitions(slot_bt[:, :-1][mask_bt]) if self._with_transitions else None,
        )

    def _transitions(self, slot_n: Array) -> Transitions:
        rows, next_n = self._rows, (slot_n + 1) % self.capacity
        return Transitions(
            observation_no=rows["observation"][slot_n],
            action_na=rows["previous_action"][next_n],
            reward_n=rows["previous_reward"][next_n],
            next_observation_no=rows["observation"][next_n],
            terminated_n=rows["terminated"][next_n],
            state_ns=rows["state"][slot_n],
            next_state_ns=rows["state"][next_n],
        )

    def state(self) -> State:
        return {
            "rows": {name: values[: self._next_row] for name, values in self._rows.items()},
            "sequences": self._sequences[: self._next_sequence],
            "counters": [self._next_row, self._episode_row, self._oldest, self._next_sequence, self._steps],
            "rng": self._rng.bit_generator.state,
        }

    def restore(self, state: State) -> None:
        self._next_row, self._episode_row, self._oldest, self._next_sequence, self._steps = state["counters"]
        for name, values in state["rows"].items():
            self._rows[name][: len(values)] = values
        self._sequences[: len(state["sequences"])] = state["sequences"]
        self._rng.bit_generator.state = state["rng"]
