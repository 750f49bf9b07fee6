"""The report on runs that play episodes: curves over seeds, final scores, and who beats whom."""

import math
import textwrap
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rlrun.analysis import statistics
from rlrun.analysis.parts import Picture, Section, Table
from rlrun.analysis.runs import Run, group_seeds
from rlrun.core import plotting
from rlrun.core.types import Array

MOST_SHOWN = 12
_GRID = 200
_IMPROVEMENT = "The probability that a run of one setting beats a run of another. One that did not finish loses."


@dataclass
class Setting:
    label: str
    metric: str
    counted: list[Run]
    """Finished, evaluated, and each with a seed of its own."""
    others: list[Run]

    @property
    def seeds(self) -> int:
        """Those that were begun, whether or not they finished."""
        return len({run.config["seed"] for run in self.counted + self.others})

    @property
    def lost(self) -> int:
        return self.seeds - len(self.counted)

    @property
    def count_in_words(self) -> str:
        return f"{len(self.counted)} of {self.seeds}" if self.lost else str(self.seeds)

    def curve(self, run: Run, axis: str) -> tuple[Array, Array]:
        rows = [row for row in run.rows if math.isfinite(row.get(f"{self.metric}_mean", math.nan))]
        return np.array([row[axis] for row in rows]), np.array([row[f"{self.metric}_mean"] for row in rows])

    def shared_end(self, axis: str) -> float:
        return min(run.rows[-1][axis] for run in self.counted)

    @property
    def stops_itself(self) -> bool:
        return any(run.summary.get("stopped_by", "steps") != "steps" for run in self.counted)

    @property
    def scores(self) -> Array:
        """At the last step that every seed reached, so that a longer seed has no advantage."""
        if self.stops_itself:
            return np.array([self.curve(run, "step")[1][-1] for run in self.counted])
        return np.array([np.interp(self.shared_end("step"), *self.curve(run, "step")) for run in self.counted])


def _setting(label: str, runs: list[Run], metric: str) -> Setting:
    by_seed: dict[int, Run] = {}
    for run in sorted(runs, key=lambda run: -run.summary.get("steps", 0)):
        if run.status != "finished":
            continue
        if not run.rows:
            run.note = "Never evaluated, so it has no score."
        elif not math.isfinite(run.rows[-1].get(f"{metric}_mean", math.nan)):
            run.note = f"Its last evaluation has no finite {metric}, so it has no score."
        elif (first := by_seed.setdefault(run.config["seed"], run)) is not run:
            run.note = f"Has the seed of {first.name}, so it is not counted again."
    counted = list(by_seed.values())
    return Setting(label, metric, counted, [run for run in runs if all(run is not other for other in counted)])


def _draw_setting(axes: Axes, setting: Setting, axis: str, style: dict[str, Any]) -> None:
    colour, label = style["color"], textwrap.fill(f"{setting.label} (n = {setting.count_in_words})", 45)
    for run in setting.others:
        axes.plot(*setting.curve(run, axis), color=colour, linestyle=":", linewidth=0.9)
    if not setting.counted:
        axes.plot([], [], color=colour, linestyle=":", label=label)
        return
    curves, end = [setting.curve(run, axis) for run in setting.counted], setting.shared_end(axis)
    start = min(end, max(x[0] for x, _ in curves))
    grid = np.unique(np.concatenate([x for x, _ in curves]).clip(start, end))
    grid = grid if len(grid) <= _GRID else np.linspace(start, end, _GRID)
    values = np.array([np.interp(grid, x, y) for x, y in curves])
    axes.plot(grid, values.mean(axis=0), label=label, markevery=0.15 if len(grid) > 2 else 1, **style)
    if len(curves) > 1:
        axes.fill_between(grid, *statistics.band(values), color=colour, alpha=0.18, linewidth=0)
    for x, y in curves:
        beyond = np.append(end, x[x > end])
        axes.plot(beyond, np.interp(beyond, x, y), color=colour, linewidth=0.5)


def _curves(settings: list[Setting], axis: str, omitted: str) -> Picture:
    figure = plotting.new_figure(7.5, 4)
    axes = figure.subplots()
    for index, setting in enumerate(settings):
        _draw_setting(axes, setting, axis, plotting.line_style(index))
    axes.set(xlabel={"step": "Steps", "seconds": "Seconds"}[axis], ylabel=plotting.metric_label(settings[0].metric))
    plotting.legend(figure, axes)
    caption = (
        "Mean over n seeds, with a 95% bootstrap interval where n > 1. Thin lines are seeds that went on "
        "beyond the shortest; dotted ones are runs that are not counted."
    )
    return Picture(f"curves-by-{axis.removesuffix('s')}", caption + omitted, figure)


def _score_row(setting: Setting) -> dict[str, Any]:
    row: dict[str, Any] = {"setting": setting.label, "seeds": len(setting.counted), "of": setting.seeds}
    row["not counted"] = len(setting.others)
    if setting.counted:
        ends = [run.rows[-1]["step"] for run in setting.counted]
        row["at step"] = int(np.mean(ends) if setting.stops_itself else min(ends))
        for name, statistic in (("mean", statistics.mean), ("IQM", statistics.interquartile_mean)):
            columns = (name, f"{name} low", f"{name} high")
            row |= dict(zip(columns, statistics.with_interval(statistic, setting.scores), strict=True))
    return row


def _with_losses(row: dict[str, Any]) -> str:
    return str(row["setting"]) + (f" ({row['seeds']} of {row['of']} seeds)" if row["seeds"] < row["of"] else "")


def _score_picture(rows: list[dict[str, Any]], metric: str) -> Picture:
    figure = plotting.new_figure(7.5, 1.1 + 0.35 * len(rows))
    panels = figure.subplots(1, 2, sharey=True, sharex=True)
    for axes, name, title in zip(panels, ("mean", "IQM"), ("Mean", "Interquartile mean"), strict=True):
        for index, row in enumerate(rows):
            style = plotting.line_style(index)
            axes.plot([row[f"{name} low"], row[f"{name} high"]], [index] * 2, color=style["color"], linewidth=2)
            axes.plot(row[name], index, **style | {"markersize": 6})
        axes.set(title=title, xlabel=f"Final {metric}", ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), [textwrap.fill(_with_losses(row), 40) for row in rows])
    return Picture("scores", "Final scores, with 95% bootstrap intervals where there are several seeds.", figure)


def control_section(title: str, runs: list[Run]) -> Section:
    known = next((run.summary for run in runs if "metric" in run.summary), {"metric": "return", "maximize": True})
    metric, sign = str(known["metric"]), 1 if known["maximize"] else -1
    settings = [_setting(label, group, metric) for label, group in group_seeds(runs, ["steps"]).items()]
    settings.sort(key=lambda one: (one.lost / one.seeds, -sign * one.scores.mean() if one.counted else math.inf))
    shown, rows = settings[:MOST_SHOWN], [_score_row(setting) for setting in settings]
    omitted = f" The best {len(shown)} of {len(settings)} settings are drawn." if len(settings) > len(shown) else ""
    section = Section(title, [_curves(shown, axis, omitted) for axis in ("step", "seconds")])
    scored = [setting for setting in shown if setting.counted]
    if scored:
        section.parts.append(_score_picture(rows[: len(scored)], metric))
    caption = (
        f"Final {metric}, at the last step that all of a setting's seeds reached, or where stop.* ended each. "
        "Low and high bound a 95% "
        "bootstrap interval, which is too narrow with only a few seeds. A setting that lost seeds is ranked below all "
        "that did not, and its scores are those of the rest."
    )
    section.parts.append(Table("scores", caption, rows))
    duels, worst = [], min((min(sign * setting.scores) for setting in scored), default=0.0)

    def merits(setting: Setting) -> Array:
        return np.append(sign * setting.scores, [np.nextafter(worst, -math.inf)] * setting.lost)

    for first, second in combinations(scored, 2):
        result = statistics.with_interval(statistics.probability_of_improvement, merits(first), merits(second))
        duels.append(
            {"setting": first.label, "beats": second.label}
            | dict(zip(("probability", "low", "high"), result, strict=True))
        )
    if duels:
        section.parts.append(Table("improvement", _IMPROVEMENT, duels))
    return section
