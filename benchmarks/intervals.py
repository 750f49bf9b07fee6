"""How often the report's nominal 95% intervals hold the true value, by simulation; and its aggregates beside rliable's.

The second part needs `pip install rliable`, and is skipped without it.
"""

import importlib.util

import numpy as np

from rlrun.analysis import statistics

SIMULATIONS, rng = 1000, np.random.default_rng(0)
SHAPES = {
    "bell-shaped": lambda size: rng.normal(size=size),
    "skewed": lambda size: rng.exponential(size=size),
    "one seed in five fails": lambda size: rng.normal(0, 0.05, size) + (rng.random(size) > 0.2),
}


def covered(intervals: list[tuple], truth: float) -> str:
    return f"{np.mean([low <= truth <= high for _, low, high in intervals]):.0%}"


def coverage(name: str, seeds: int) -> str:
    population, draws = SHAPES[name](10**6), SHAPES[name]((SIMULATIONS, 2, seeds))
    mean, iqm = population.mean(), statistics.interquartile_mean(population)
    figures = [
        covered([statistics.mean_interval(tasks[0]) for tasks in draws], mean),
        covered([statistics.interquartile_interval(tasks[0]) for tasks in draws], iqm),
        *(
            covered(
                [statistics.across_tasks(statistics.interquartile_mean, list(tasks), level) for tasks in draws], iqm
            )
            for level in (None, 0.95)
        ),
    ]
    return f"{name}, {seeds} seeds: mean, IQM, IQM across two tasks, and that unwidened: {', '.join(figures)}"


def beside_rliable() -> None:
    from rliable import library, metrics

    scores_rt, thresholds = rng.random((5, 4)) * [0.4, 0.6, 0.8, 1], np.linspace(0, 1, 50)
    value, ends = library.get_interval_estimates(
        {"a": scores_rt}, lambda x: np.array([metrics.aggregate_iqm(x)]), reps=20_000
    )
    ours = statistics.across_tasks(statistics.interquartile_mean, list(scores_rt.T), level=0.95)
    print(f"Unwidened IQM: ours {np.round(ours, 3)}, rliable's {np.r_[value['a'], ends['a'].ravel()].round(3)}")
    profile = library.create_performance_profile({"a": scores_rt}, thresholds, reps=10)[0]["a"]
    gap = np.abs(profile - statistics.performance_profile(list(scores_rt.T), thresholds)).max()
    print(f"Profiles differ by {gap:.1g}")


if __name__ == "__main__":
    for shape in SHAPES:
        for count in (3, 5, 10):
            print(coverage(shape, count), flush=True)
    if importlib.util.find_spec("rliable"):
        beside_rliable()
