"""Statistics over seeds, after Agarwal et al. (2021), "Deep RL at the edge of the statistical precipice"."""

import math
from collections.abc import Callable

import numpy as np

from rlrun.core.seeding import stream
from rlrun.core.types import Array

RESAMPLES = 2000
Statistic = Callable[..., Array]


def mean(scores: Array) -> Array:
    return np.asarray(scores.mean(axis=-1))


def interquartile_mean(scores: Array) -> Array:
    """The mean without the lowest and the highest quarter, each rounded down."""
    count = scores.shape[-1]
    return mean(np.sort(scores, axis=-1)[..., count // 4 : count - count // 4])


def probability_of_improvement(first: Array, second: Array) -> Array:
    """That a run of the first outscores a run of the second; a tie counts half."""
    return np.asarray((1 + np.sign(first[..., :, None] - second[..., None, :]).mean(axis=(-2, -1))) / 2)


def with_interval(statistic: Statistic, *samples: Array) -> tuple[float, float, float]:
    """The statistic, and its 95% percentile bootstrap interval: NaN if any sample has a single seed."""
    value = float(statistic(*samples))
    if min(map(len, samples)) < 2:
        return value, math.nan, math.nan
    rng = stream(0, "bootstrap")
    low, high = np.percentile(statistic(*(rng.choice(s, (RESAMPLES, len(s))) for s in samples)), (2.5, 97.5))
    return value, float(low), float(high)


def band(curves_rt: Array) -> Array:
    """The same interval for the mean at each point, resampling whole curves; shaped (2, t)."""
    seeds = len(curves_rt)
    shares = stream(0, "bootstrap").multinomial(seeds, np.full(seeds, 1 / seeds), RESAMPLES) / seeds
    return np.asarray(np.percentile(shares @ curves_rt, (2.5, 97.5), axis=0))
