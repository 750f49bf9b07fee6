"""Means, standard errors and running moments."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rlrun.core.types import Array, Metrics, State

_FLOAT64_STEP = float(np.finfo(np.float64).eps)
_ROUNDING_STEPS = 2


def mean_and_stderr(samples: ArrayLike) -> tuple[Array, Array]:
    """Over the last axis. One sample has no standard error: NaN."""
    values = np.ascontiguousarray(samples, dtype=np.float64)
    count = values.shape[-1]
    with np.errstate(all="ignore"):
        # Scaling by a power of 2 loses nothing, and keeps the squares of huge or tiny values in range.
        exponent = np.frexp(np.abs(values).max(axis=-1, initial=0))[1]
        scaled = np.ldexp(values, -exponent[..., None])
        mean = np.ldexp(scaled.mean(axis=-1), exponent)
        if count < 2:
            return mean, np.full_like(mean, math.nan)
        return mean, np.ldexp(scaled.std(axis=-1, ddof=1) / math.sqrt(count), exponent)


def summarize(samples: Mapping[str, ArrayLike]) -> Metrics:
    """`<name>_mean` and `<name>_stderr` of each list of samples."""
    metrics: Metrics = {}
    for name, values in samples.items():
        mean, stderr = mean_and_stderr(values)
        metrics |= {f"{name}_mean": float(mean), f"{name}_stderr": float(stderr)}
    return metrics


def metric_names(row: Iterable[str]) -> list[str]:
    """The names that `summarize` was given."""
    return [key.removesuffix("_mean") for key in row if key.endswith("_mean")]


def pooled_moments(means: ArrayLike, deviations: ArrayLike = 0.0, axis: Any = 0) -> tuple[Array, Array]:
    """The mean and standard deviation along `axis`: of single values, or of equally large groups with these moments.

    Nothing overflows or underflows, and values that are all equal give exactly that value and 0.
    """
    means = np.asarray(means, np.float64)
    sizes = np.maximum(np.abs(means), deviations).max(axis, keepdims=True)
    # Scaling by a power of 2 loses nothing.
    exponent = np.frexp(sizes)[1]
    scaled = np.ldexp(means, -exponent)
    least = scaled.min(axis, keepdims=True)
    offsets = scaled - least
    mean = least + offsets.mean(axis, keepdims=True)
    within = np.square(np.ldexp(deviations, -exponent)) + np.zeros_like(offsets)
    variance = offsets.var(axis, keepdims=True) + within.mean(axis, keepdims=True)
    return np.ldexp(mean, exponent).squeeze(axis), np.ldexp(np.sqrt(variance), exponent).squeeze(axis)


class RunningMoments:
    """The mean and standard deviation of a stream of vectors, by Chan, Golub and LeVeque's pairwise update.

    It squares nothing, so it serves for any offset and scale that float64 holds.
    """

    CLIP = 10.0
    """Normalised values are clipped here, so that one outlier cannot wreck a network."""

    def __init__(self, size: int, precision: Array | float = _FLOAT64_STEP) -> None:
        """`precision` is the relative step of the type that each entry comes in, as in `np.finfo(...).eps`."""
        self.count = 0
        self.mean = np.zeros(size)
        self.deviation = np.ones(size)
        self._precision = precision

    def add_rows(self, rows: Array) -> None:
        """Take in vectors that lie along the first axis."""
        mean, deviation = pooled_moments(rows)
        self.merge(mean, deviation, len(rows))

    def merge(self, mean: Array | float, deviation: Array | float, count: int) -> None:
        """Take in the mean and standard deviation of `count` vectors."""
        self.count += count
        share = count / self.count
        # In halves, since the gap between two finite numbers may not be finite.
        half_gap = mean / 2 - self.mean / 2
        self.mean = 2 * (self.mean / 2 + share * half_gap)
        within = np.hypot(math.sqrt(1 - share) * self.deviation, math.sqrt(share) * deviation)
        self.deviation = np.hypot(within, 2 * math.sqrt(share * (1 - share)) * half_gap)

    def varies(self) -> Array:
        """Which entries have changed by more than rounding would explain."""
        return np.asarray(self.deviation > _ROUNDING_STEPS * self._precision * np.abs(self.mean))

    def shift_and_scale(self, dtype: type[np.floating[Any]] = np.float32) -> tuple[Array, Array]:
        """Normalise with `(x - shift) * scale`, in `dtype`. Entries that do not vary are not magnified."""
        limits = np.finfo(dtype)
        spread = np.where(self.varies(), self.deviation, np.maximum(self.deviation, 1.0))
        scale = 1 / np.maximum(spread, float(limits.tiny))
        return np.clip(self.mean, limits.min, limits.max).astype(dtype), scale.astype(dtype)

    def state(self) -> State:
        return {"count": self.count, "mean": self.mean, "deviation": self.deviation, "precision": self._precision}

    def restore(self, state: State) -> None:
        self.count = state["count"]
        self.mean = state["mean"]
        self.deviation = state["deviation"]
        self._precision = state["precision"]
