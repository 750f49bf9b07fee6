"""`env.metrics` and `env.record`: numbers from an env's `info`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rlrun.config.envs import SKIP
from rlrun.config.tree import flatten
from rlrun.core.errors import RunError, SettingError, suggest
from rlrun.core.stats import summarize
from rlrun.core.types import Array, Metrics, State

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


def _as_array(value: Any) -> Array:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value).copy()


def _number(key: str, value: Any) -> float:
    array = _as_array(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        found = f"has shape {array.shape}" if array.size != 1 else f"is {value!r}"
        raise SettingError(f"env.metrics: info[{key!r}] should be one number, but {found}.")
    return float(array.item())


def recorded(keys: Sequence[str], info: Any) -> dict[str, Array]:
    """Copies of the values of `env.record`, for those keys that this `info` has."""
    flat = flatten(info) if keys and isinstance(info, Mapping) else {}
    values = {key: _as_array(flat[key]) for key in keys if flat.get(key) is not None}
    for key, array in values.items():
        if array.dtype.kind not in "biuf":
            raise SettingError(f"env.record: info[{key!r}] should hold numbers, but is {flat[key]!r:.60}.")
    return values


def never_appears(keys: Iterable[str], offered: set[str], episodes: int) -> str:
    key = next(iter(keys))
    return (
        f"env.metrics: the env's info had no {key} in {episodes:,} episodes. {suggest(key, offered)} "
        "If it is only rare, say what its absence means, as in env.missing_metrics=0."
    )


class InfoWatch:
    """Waits for the keys that a short probe of the env did not meet."""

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


def sometimes_missing(key: str) -> str:
    return (
        f"env.metrics: only some episodes have info[{key!r}], and the mean of those alone could mislead. "
        "Say what it is in the others: env.missing_metrics=0 counts it as 0, and env.missing_metrics=skip "
        "leaves them out."
    )


class EpisodeScores:
    """Turns episodes into metrics. `meanings` is the env config's: what each metric is where it is missing."""

    def __init__(self, keys: Sequence[str], meanings: Mapping[str, Any] | None = None) -> None:
        self._keys = keys
        self._meanings = meanings or {}
        self._was_given: dict[str, bool] = {}

    def complete(self, episode: Metrics) -> Metrics:
        """With a value for each key, which is NaN if the episode is to be left out."""
        values = {}
        for key in self._keys:
            values[key] = episode.get(key, math.nan)
            is_given = not math.isnan(values[key])
            if key not in self._meanings:
                if self._was_given.setdefault(key, is_given) != is_given:
                    raise RunError(f"{sometimes_missing(key)} `rlrun resume` and `rlrun eval` take that key too.")
            elif not is_given and self._meanings[key] != SKIP:
                values[key] = float(self._meanings[key])
        return episode | values

    def summarize(self, episodes: Sequence[Metrics]) -> Metrics:
        """NaN stands for a value that an episode lacks, such as the return of a group that never came."""
        rows = [self.complete(episode) for episode in episodes]
        metrics: Metrics = {}
        for key in [*(name for name in rows[0] if name not in self._keys), *self._keys]:
            values = [row[key] for row in rows if not math.isnan(row.get(key, math.nan))]
            metrics |= summarize({key: values or [math.nan]})
        return metrics
