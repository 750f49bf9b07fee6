"""Learning curves over seeds."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rlrun.analysis import statistics
from rlrun.analysis.marks import Curve, add_key, draw_band
from rlrun.analysis.parts import Picture, ReportStyle, Rows, rows_of
from rlrun.analysis.runs import Run
from rlrun.analysis.settings import Setting, count_in_words
from rlrun.core import plotting
from rlrun.core.results import PRUNED

_GRID = 200
_TRAINING_BINS = 50
Reader = Callable[[Run], Curve]


def training_curve(run: Run, column: str) -> Curve:
    """The mean of the episodes that ended in each bin of steps. A torn or missing file gives what it has."""
    try:
        episodes = pd.read_csv(run.path / "episodes.csv", usecols=["step", column])
    except (OSError, ValueError):
        return np.zeros(0), np.zeros(0)
    episodes = episodes.iloc[: None if run.complete else -1].apply(pd.to_numeric, errors="coerce").dropna()
    bins = np.clip(len(episodes) // 5, 10, _TRAINING_BINS)
    binned = episodes.groupby(np.ceil(episodes["step"] * bins / episodes["step"].max())).mean()
    return binned["step"].to_numpy(), binned[column].to_numpy()


def _draw(axes: Axes, setting: Setting, read: Reader, x_name: str, look: ReportStyle) -> Rows:
    def curves_of(runs: list[Run]) -> dict[Any, Curve]:
        found = {run.config["seed"]: read(run) for run in runs}
        return {seed: (x, statistics.smoothed(y, look.smooth)) for seed, (x, y) in found.items() if len(x)}

    style = look.style(setting.label)
    count = PRUNED if setting.pruned_at else f"n = {count_in_words(len(setting.counted), setting.lost)}"
    label = textwrap.fill(f"{setting.label} ({count})", 36)
    uncounted: Rows = []
    for seed, (x, y) in curves_of(setting.others).items():
        axes.plot(x, y, color=style["color"], linestyle=":", linewidth=0.9)
        uncounted += rows_of({x_name: x, f"seed {seed}, not counted": y}, setting=setting.label)
    curves = curves_of(setting.counted)
    if not curves:
        axes.plot([], [], color=style["color"], linestyle=":", label=label)
        return uncounted
    end = min(x[-1] for x, _ in curves.values())
    start = min(end, max(x[0] for x, _ in curves.values()))
    grid = np.unique(np.concatenate([x for x, _ in curves.values()]).clip(start, end))
    longest = min(_GRID, max(len(x) for x, _ in curves.values()))
    if len(grid) > longest:
        grid = np.linspace(start, end, longest)
    seeds = {f"seed {seed}": np.interp(grid, x, y) for seed, (x, y) in curves.items()}
    mean, low, high = statistics.mean_interval(np.array(list(seeds.values())))
    style |= {"label": label, "markevery": 0.15 if len(grid) > 2 else 1, "linewidth": 1.8}
    draw_band(axes, grid, (mean, low, high), list(curves.values()), style)
    return rows_of({x_name: grid, "mean": mean, "low": low, "high": high} | seeds, setting=setting.label) + uncounted


def curves_picture(
    name: str, settings: list[Setting], read: Reader, labels: tuple[str, str], look: ReportStyle
) -> Picture:
    figure = plotting.new_figure(7.5, 4)
    axes = figure.subplots()
    rows = [row for setting in settings for row in _draw(axes, setting, read, labels[0].lower(), look)]
    axes.set(xlabel=labels[0], ylabel=labels[1])
    plotting.compact(axes.xaxis)
    plotting.legend(figure, axes)
    key = f"Thick lines: means over n seeds. Thin lines: each seed. Bands: {statistics.STUDENT}."
    add_key(figure, key)
    caption = f"{key} {statistics.CAUTION} Dotted runs, such as pruned or unfinished ones, are not counted."
    if look.smooth > 1:
        caption += f" Each point is a moving mean over {look.smooth} points."
    return Picture(name, caption, figure, rows, {"interval": statistics.STUDENT})
