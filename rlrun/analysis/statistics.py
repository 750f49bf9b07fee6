"""Statistics over seeds, after Agarwal et al. (2021), "Deep RL at the edge of the statistical precipice".

docs/benchmarks.md has each interval's coverage, as simulated.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

from rlrun.core.seeding import stream
from rlrun.core.types import Array

FEWEST_FOR_INTERVAL, RESAMPLES = 3, 4000
Interval = tuple[float, float, float]
"""A value, and the ends of its interval, which are NaN with too few seeds."""

STUDENT = "Student's t interval, 95% only if seeds' scores are bell-shaped"
TUKEY = "Tukey–McLaughlin interval, about 95% if seeds' scores are symmetric"
BOOTSTRAP = "stratified bootstrap interval, about 95% if these seeds show every kind of outcome"
CAUTION = "If an occasional seed fails, a few seeds may hold no failure, and the interval is then far too narrow."


def mean_interval(values_r: Array) -> tuple[Array, Array, Array]:
    """Student's, over the first axis. A bootstrap of few seeds is far too narrow."""
    mean, seeds = values_r.mean(axis=0), len(values_r)
    reach = stats.t.ppf(0.975, seeds - 1) * stats.sem(values_r) if seeds >= FEWEST_FOR_INTERVAL else math.nan
    return mean, mean - reach, mean + reach


def interquartile_mean(scores: Array, axis: int = -1, weights: Array | None = None) -> Array:
    """The mean without the lowest and the highest quarter, each rounded down. `weights` have a mean of 1."""
    if weights is None:
        return np.asarray(stats.trim_mean(scores, 0.25, axis))
    scores = np.moveaxis(scores, axis, -1)
    order = scores.argsort()
    above = weights[order].cumsum(axis=-1)
    below = above - weights[order]
    ends = len(weights) // 4, len(weights) - len(weights) // 4
    kept = above.clip(*ends) - below.clip(*ends)
    return np.asarray(np.average(np.take_along_axis(scores, order, -1), axis=-1, weights=kept))


def interquartile_interval(scores: Array) -> Interval:
    """Tukey and McLaughlin's. Up to four seeds, too few are left to trim and still have one."""
    value, trimmed = float(interquartile_mean(scores)), len(scores) // 4
    if len(scores) - 2 * trimmed < FEWEST_FOR_INTERVAL:
        return value, math.nan, math.nan
    low, high = stats.mstats.trimmed_mean_ci(scores, (trimmed / len(scores) + 1e-9,) * 2)
    return value, float(low), float(high)


def probability_of_improvement(first: Array, second: Array) -> tuple[float, float]:
    """The chance that a run of the first outscores a run of the second, and Mann and Whitney's two-sided p-value."""
    result = stats.mannwhitneyu(first, second)
    return float(result.statistic) / (len(first) * len(second)), float(np.nan_to_num(result.pvalue, nan=1))


def widened_level(tasks: Sequence[Array]) -> float:
    """The percentiles at which a bootstrap of so few seeds covers 95%: Hesterberg's (2015) expanded interval."""
    runs = sum(map(len, tasks))
    freedom = runs - len(tasks)
    return float(1 - 2 * stats.norm.cdf(math.sqrt(runs / freedom) * stats.t.ppf(0.025, freedom)))


def across_tasks(statistic: Callable[..., Array], tasks: Sequence[Array], level: float | None = None) -> Interval:
    """Of all tasks' scores together. The bootstrap is stratified: each task's seeds are drawn from its own."""
    counts = np.array([len(scores) for scores in tasks])
    # A task counts no more for having had more seeds.
    weighting = {"weights": np.repeat(counts.mean() / counts, counts)} if np.ptp(counts) else {}

    def pooled(*samples: Array, axis: int = -1) -> Array:
        return statistic(np.concatenate(samples, axis=axis), axis=axis, **weighting)

    if min(map(len, tasks)) < FEWEST_FOR_INTERVAL:
        return float(pooled(*tasks)), math.nan, math.nan
    low, high = stats.bootstrap(
        tasks,
        pooled,
        n_resamples=RESAMPLES,
        confidence_level=level or widened_level(tasks),
        method="percentile",
        random_state=stream(0, "bootstrap"),
    ).confidence_interval
    return float(pooled(*tasks)), float(low), float(high)


def performance_profile(tasks: Sequence[Array], thresholds: Array) -> Array:
    """The share of runs that score above each threshold, with each task weighted alike."""
    return np.asarray(np.mean([(scores > thresholds[:, None]).mean(axis=1) for scores in tasks], axis=0))


def smoothed(values: Array, window: int) -> Array:
    """A centred moving mean over the last axis. It narrows towards the ends, which so keep their values."""
    places = np.arange(values.shape[-1])
    reach = np.minimum(window // 2, np.minimum(places, places[::-1]))
    means = [values[..., at - own : at + own + 1].mean(axis=-1) for at, own in zip(places, reach, strict=True)]
    return np.stack(means, axis=-1) if window > 1 and means else values
