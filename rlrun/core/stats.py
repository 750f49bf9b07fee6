"""Means, standard errors and running moments."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from rlrun.core.types import Array, Metrics, State


def mean_and_stderr(samples: ArrayLike) -> tuple[Array, Array]:
    """Over the last axis. One sample has no standard error: NaN."""
    values = np.ascontiguousarray(samples, dtype=np.float64)
    count = values.shape[-1]
    with np.errstate(all="ignore"):
        mean = values.mean(axis=-1)
        if count < 2:
            return mean, np.full_like(mean, math.nan)
        return mean, values.std(axis=-1, ddof=1) / math.sqrt(count)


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


class RunningMoments:
    """The mean and variance of a stream of vectors, by Chan, Golub and LeVeque's pairwise update."""

    CLIP = 10.0
    """Normalised values are clipped here, so that one outlier cannot wreck a network."""

    def __init__(self, size: int) -> None:
        self.count = 0
        self.mean = np.zeros(size)
        self.variance = np.ones(size)

    def add(self, mean: Array | float, variance: Array | float = 0.0, count: int = 1) -> None:
        """Take in one vector, or the moments of `count` of them."""
        self.count += count
        share, shift = count / self.count, mean - self.mean
        self.mean = self.mean + share * shift
        self.variance = (1 - share) * (self.variance + share * shift**2) + share * variance

    def shift_and_scale(self) -> tuple[Array, Array]:
        """Normalise with `(x - shift) * scale`. Entries that have never varied are not magnified."""
        deviation = np.sqrt(self.variance)
        scale = 1 / np.where(deviation > 1e-8, deviation, 1.0)
        return self.mean.astype(np.float32), scale.astype(np.float32)

    def state(self) -> State:
        return {"count": self.count, "mean": self.mean, "variance": self.variance}

    def restore(self, state: State) -> None:
        self.count, self.mean, self.variance = state["count"], state["mean"], state["variance"]
