"""The behaviour's experience, for many runs, as numbers into the list of possible transitions."""

import numpy as np

from rlrun.core.jit import compiled
from rlrun.core.seeding import derive_key, stream
from rlrun.core.splitmix import uniform
from rlrun.core.types import Array, State
from rlrun.families.prediction.tasks.files import Trajectory
from rlrun.families.prediction.tasks.task import Task


@compiled
def _walk(
    first_s: Array, cumulative_x: Array, next_state_x: Array, state_r: Array, streams_r: Array, path_rt: Array
) -> None:
    for run in range(len(path_rt)):
        for time in range(1, path_rt.shape[1]):
            draw, taken = uniform(streams_r, run), first_s[state_r[run]]
            while taken + 1 < first_s[state_r[run] + 1] and cumulative_x[taken] <= draw:
                taken += 1
            path_rt[run, time], state_r[run] = taken, next_state_x[taken]


class Walks:
    """A run's walk depends on the seed and its own number alone."""

    def __init__(self, task: Task, recorded: Trajectory | None, seed: int, runs: int) -> None:
        chance_saz = task.behavior_sa[..., None] * task.transitions_saz
        self.state_x, self.action_x, self.next_state_x = map(np.ascontiguousarray, np.nonzero(chance_saz))
        self._first_s = np.searchsorted(self.state_x, np.arange(len(chance_saz) + 1))
        self._cumulative_x = np.concatenate([np.cumsum(chances[chances > 0]) for chances in chance_saz])
        self._recorded_t = None
        if recorded:
            taken = np.ravel_multi_index(
                (recorded.states[:-1], recorded.actions, recorded.states[1:]), chance_saz.shape
            )
            self._recorded_t = np.searchsorted(np.flatnonzero(chance_saz), taken)
        starts = [stream(seed, "start", run).choice(len(chance_saz), p=task.start_s) for run in range(runs)]
        self._state_r = np.array(starts, np.int64)
        self._streams_r = np.array([derive_key(seed, "walk", run) for run in range(runs)])
        # One past the last transition stands for "none yet".
        self._last_r = np.full(runs, len(self.state_x))

    def take(self, start: int, stop: int) -> Array:
        """The transitions of steps `start - 1` to `stop - 1`."""
        path_rt = np.empty((len(self._last_r), 1 + stop - start), np.int64)
        path_rt[:, 0] = self._last_r
        if self._recorded_t is None:
            _walk(self._first_s, self._cumulative_x, self.next_state_x, self._state_r, self._streams_r, path_rt)
        else:
            path_rt[:, 1:] = self._recorded_t[start:stop]
        self._last_r = path_rt[:, -1].copy()
        return path_rt

    def state(self) -> State:
        return {"states": self._state_r, "streams": self._streams_r, "last": self._last_r}

    def restore(self, state: State) -> None:
        self._state_r[:], self._streams_r[:], self._last_r[:] = (state["states"], state["streams"], state["last"])
