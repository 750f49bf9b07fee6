"""Learning curves over seeds."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rlrun.analysis import statistics
from rlrun.analysis.parts import Picture, ReportStyle, Rows, add_key
from rlrun.analysis.runs import Run
from rlrun.analysis.settings import Setting
from rlrun.core import plotting
from rlrun.core.types import Array

_GRID, _TRAINING_BINS = 200, 50
Curve = tuple[Array, Array]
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


def _draw(axes: Axes, setting: Setting, read: Reader, look: ReportStyle) -> Rows:
    def curves_of(runs: list[Run]) -> dict[Any, Curve]:
        found = {run.config["seed"]: read(run) for run in runs}
        return {seed: (x, statistics.smoothed(y, look.smooth)) for seed, (x, y) in found.items() if len(x)}

    style, curves = look.style(setting.label), curves_of(setting.counted)
    colour, label = style["color"], textwrap.fill(f"{setting.label} (n = {setting.count_in_words})", 36)
    rows: Rows = []
    for seed, (x, y) in curves_of(setting.others).items():
        axes.plot(x, y, color=colour, linestyle=":", linewidth=0.9)
        rows += [
            {"setting": setting.label, "x": at, f"seed {seed}, not counted": value}
            for at, value in zip(x, y, strict=True)
        ]
    if not curves:
        axes.plot([], [], color=colour, linestyle=":", label=label)
        return rows
    end = min(x[-1] for x, _ in curves.values())
    start = min(end, max(x[0] for x, _ in curves.values()))
    grid = np.unique(np.concatenate([x for x, _ in curves.values()]).clip(start, end))
    longest = min(_GRID, max(len(x) for x, _ in curves.values()))
    grid = grid if len(grid) <= longest else np.linspace(start, end, longest)
    values = np.array([np.interp(grid, x, y) for x, y in curves.values()])
    mean, low, high = statistics.mean_interval(values)
    axes.plot(grid, mean, label=label, markevery=0.15 if len(grid) > 2 else 1, zorder=3, **style | {"linewidth": 1.8})
    faintness = 0.55 if len(curves) <= 10 else 0.3
    for x, y in curves.values():
        axes.plot(x, y, "-" if len(x) > 1 else "_", color=colour, linewidth=0.5, alpha=faintness)
    # The interval of three seeds can be many times their spread, and must not set the scale.
    limits = axes.dataLim.frozen()
    axes.fill_between(grid, low, high, color=colour, alpha=0.13, linewidth=0)
    axes.dataLim.set(limits)
    columns = {"x": grid, "mean": mean, "low": low, "high": high} | {
        f"seed {seed}": own for seed, own in zip(curves, values, strict=True)
    }
    return [
        {"setting": setting.label} | {name: own[at] for name, own in columns.items()} for at in range(len(grid))
    ] + rows


def curves_picture(
    name: str, settings: list[Setting], read: Reader, labels: tuple[str, str], look: ReportStyle
) -> Picture:
    figure = plotting.new_figure(7.5, 4)
    axes = figure.subplots()
    rows = [row for setting in settings for row in _draw(axes, setting, read, look)]
    axes.set(xlabel=labels[0], ylabel=labels[1])
    plotting.compact(axes.xaxis)
    plotting.legend(figure, axes)
    key = f"Thick lines: means over n seeds. Thin lines: each seed. Bands: {statistics.STUDENT}."
    add_key(figure, key)
    caption = f"{key} {statistics.CAUTION} Dotted lines are runs that are not counted, such as those still going."
    if look.smooth > 1:
        caption += f" Each point is a moving mean over {look.smooth} points."
    rows = [{labels[0].lower() if column == "x" else column: value for column, value in row.items()} for row in rows]
    return Picture(name, caption, figure, rows, {"interval": statistics.STUDENT})
