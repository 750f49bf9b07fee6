"""The behaviour's experience, for many repetitions, as numbers into the task's outcomes."""

from collections.abc import Iterator

import numpy as np

from rlrun.core.jit import compiled
from rlrun.core.seeding import derive_key, stream
from rlrun.core.splitmix import uniform
from rlrun.core.types import Array, State
from rlrun.linear.tasks.task import Task


@compiled
def _walk(
    first_s: Array,
    chance_x: Array,
    next_state_x: Array,
    counts_x: Array,
    state_r: Array,
    streams_r: Array,
    last_r: Array,
    left_r: Array,
    path_rt: Array,
) -> None:
    for run in range(len(path_rt)):
        for time in range(1, path_rt.shape[1]):
            if not left_r[run]:
                break
            draw, taken = uniform(streams_r, run), first_s[state_r[run]]
            so_far = chance_x[taken]
            while taken + 1 < first_s[state_r[run] + 1] and so_far <= draw:
                taken += 1
                so_far += chance_x[taken]
            path_rt[run, time], last_r[run], state_r[run] = taken, taken, next_state_x[taken]
            left_r[run] -= counts_x[taken]


class Walks:
    """A repetition's walk depends on the seed and its own number alone."""

    def __init__(self, task: Task, recorded_t: Array | None, seed: int, runs: int, in_episodes: bool = False) -> None:
        outcomes, states = task.outcomes, len(task.start_s)
        first_s = np.searchsorted(outcomes.state_x, np.arange(states + 1))
        counts_x = (outcomes.ends_x | (not in_episodes)).astype(np.int64)
        self._tables = first_s, task.mu_x * outcomes.chance_x, np.ascontiguousarray(outcomes.next_state_x), counts_x
        self._recorded_t, self._in_episodes, self._nothing = recorded_t, in_episodes, len(counts_x)
        self._offsets = None if recorded_t is None else np.flatnonzero(np.r_[1, counts_x[recorded_t]])
        starts = np.flatnonzero(task.start_s)
        self._state_r = np.full(runs, starts[0])
        if len(starts) > 1:
            self._state_r[:] = [stream(seed, "start", run).choice(states, p=task.start_s) for run in range(runs)]
        self._streams_r = np.array([derive_key(seed, "walk", run) for run in range(runs)])
        self._last_r = np.full(runs, self._nothing)
        self._piece = int(np.clip(2**18 // runs, 32, 4096))

    def _blank(self, steps: int) -> Array:
        path_rt = np.full((len(self._last_r), 1 + steps), self._nothing)
        path_rt[:, 0] = self._last_r
        return path_rt

    def pieces(self, start: int, stop: int) -> Iterator[Array]:
        """The outcomes of these steps, or episodes, shaped (r, t). Each piece repeats the one before it as its first.

        One past the last outcome stands for none: before a walk's first step, and after its share of episodes.
        """
        if self._recorded_t is not None and self._offsets is not None:
            taken_t = self._recorded_t[self._offsets[start] : self._offsets[stop]]
            for piece_t in np.split(taken_t, range(self._piece, len(taken_t), self._piece)):
                path_rt = self._blank(len(piece_t))
                path_rt[:, 1:], self._last_r[:] = piece_t, piece_t[-1]
                yield path_rt
            return
        left_r = np.full(len(self._last_r), stop - start)
        while left_r.any():
            path_rt = self._blank(self._piece if self._in_episodes else min(self._piece, left_r[0]))
            _walk(*self._tables, self._state_r, self._streams_r, self._last_r, left_r, path_rt)
            yield path_rt

    def state(self) -> State:
        return {"states": self._state_r, "streams": self._streams_r, "last": self._last_r}

    def restore(self, state: State) -> None:
        self._state_r[:], self._streams_r[:], self._last_r[:] = (state["states"], state["streams"], state["last"])
