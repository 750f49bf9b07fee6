"""`env.metrics`: numbers from an env's `info`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rlrun.config.tree import flatten
from rlrun.core.errors import SettingError, suggest, warn
from rlrun.core.stats import summarize
from rlrun.core.types import Metrics, State

PATIENCE = 100
"""Episodes without a key, after which it is taken never to appear."""


class InfoReader:
    """Beside one copy of an env. A key with dots reaches into nested dicts."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys, self._unseen = keys, set(keys)
        self.values: Metrics = {}
        """The last value of each key in this episode."""
        self.offered: set[str] = set()
        """Every key that has appeared, for as long as a wanted one has not."""

    def begin(self) -> None:
        self.values = {}

    def read(self, info: Any) -> None:
        if not (self._keys and isinstance(info, Mapping)):
            return
        flat = flatten(info)
        if self._unseen:
            self.offered = self.offered.union(flat)
            self._unseen.difference_update(flat)
        self.values = self.values | {key: _number(key, flat[key]) for key in self._keys if flat.get(key) is not None}


def _number(key: str, value: Any) -> float:
    array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        found = f"has shape {array.shape}" if array.size != 1 else f"is {value!r}"
        raise SettingError(f"env.metrics: info[{key!r}] should be one number, but {found}.")
    return float(array.item())


def never_appears(keys: Iterable[str], offered: set[str], episodes: int) -> str:
    key = next(iter(keys))
    return f"env.metrics: the env's info had no {key} in {episodes:,} episodes. {suggest(key, offered)}"


class InfoWatch:
    """Waits for the keys that a short trial of the env did not meet."""

    def __init__(self, awaited: Sequence[str] = ()) -> None:
        self.awaited = list(awaited)
        self._offered: set[str] = set()
        self._episodes = 0

    def note_episode(self, offered: set[str]) -> None:
        if self.awaited:
            self._offered, self._episodes = self._offered | offered, self._episodes + 1
            self.awaited = [key for key in self.awaited if key not in self._offered]
            if self._episodes >= PATIENCE:
                self.insist()

    def insist(self) -> None:
        if self.awaited and self._episodes:
            raise SettingError(never_appears(self.awaited, self._offered, self._episodes))

    def state(self) -> State | None:
        return (
            {"awaited": self.awaited, "offered": sorted(self._offered), "episodes": self._episodes}
            if self.awaited
            else None
        )

    def restore(self, state: State | None) -> None:
        self.awaited = state["awaited"] if state else []
        if state:
            self._offered, self._episodes = set(state["offered"]), state["episodes"]


class EpisodeScores:
    """Turns an evaluation's episodes into its metrics."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys, self._warned = keys, set[str]()

    def summarize(self, episodes: Sequence[Metrics]) -> Metrics:
        """NaN stands for a value that an episode lacks, such as the return of a group that never came."""
        metrics: Metrics = {}
        for key in [*(name for name in episodes[0] if name not in self._keys), *self._keys]:
            values = [row[key] for row in episodes if not math.isnan(row.get(key, math.nan))]
            if 0 < len(values) < len(episodes) and key in self._keys and key not in self._warned:
                self._warned.add(key)
                warn(f"Some evaluation episodes have no info[{key!r}], so {key}_mean is the mean of the others alone.")
            metrics |= summarize({key: values or [math.nan]})
        return metrics
