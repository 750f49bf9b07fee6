"""A trace's episodes as trials: aligned in time, and grouped by condition."""

from dataclasses import dataclass

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.types import Array

MOST_CONDITIONS = 64


@dataclass
class Trials:
    """Axes: `r` is a trial, `k` a condition, `t` a time that all trials have, and `h` a unit."""

    trace: dict[str, Array]
    row_rt: Array
    time_t: Array
    """From the event, or else from the episode's start."""
    condition_r: Array
    """Its place in `value_k`."""
    value_k: Array
    dropped: int
    """Trials in which the event never came."""

    def each(self, column: str) -> Array:
        values: Array = self.trace[column][self.row_rt]
        return values.reshape(*self.row_rt.shape, -1).astype(np.float64)

    def by_condition(self, value_rth: Array) -> Array:
        return np.stack([value_rth[self.condition_r == place].mean(axis=0) for place in range(len(self.value_k))])

    def means(self, column: str) -> Array:
        return self.by_condition(self.each(column))


def _numbers(trace: dict[str, Array], option: str, key: str) -> Array:
    values = trace[f"info.{key}"]
    if values[0].size != 1:
        raise InputError(f"{option}={key} should be one number at each step, but has the shape {values.shape[1:]}.")
    return values.ravel()


def _is_event(trace: dict[str, Array], align: str) -> Array:
    key, _, wanted = align.partition(":")
    values = _numbers(trace, "align", key)
    try:
        return np.asarray(values == np.float32(wanted) if wanted else np.nan_to_num(values) != 0)
    except ValueError:
        raise InputError(f"align={align} should be KEY, or KEY:NUMBER.") from None


def trials_of(trace: dict[str, Array], by: str, align: str | None) -> Trials:
    """A trial's condition is the last value of `by` that it gave."""
    label_j = _numbers(trace, "by", by)
    is_event_j = _is_event(trace, align) if align else np.ones(len(label_j), bool)
    episodes = np.split(np.arange(len(label_j)), np.flatnonzero(np.diff(trace["episode"])) + 1)
    kept = [rows for rows in episodes if is_event_j[rows].any() and not np.isnan(label_j[rows]).all()]
    if not kept:
        raise InputError(f"No episode has both a value of {by} and the event align={align}.")
    event_r = np.array([rows[is_event_j[rows].argmax()] for rows in kept])
    first_r, last_r = np.array([(rows[0], rows[-1]) for rows in kept]).T
    time_t = np.arange((first_r - event_r).max(), (last_r - event_r).min() + 1)
    labels = [label_j[rows][~np.isnan(label_j[rows])][-1] for rows in kept]
    value_k, condition_r = np.unique(labels, return_inverse=True)
    if len(value_k) > MOST_CONDITIONS:
        raise InputError(
            f"by={by} has {len(value_k)} values. It should name a condition, of at most {MOST_CONDITIONS}."
        )
    return Trials(trace, event_r[:, None] + time_t, time_t, condition_r, value_k, len(episodes) - len(kept))
