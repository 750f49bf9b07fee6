"""Settings compared over several tasks. Tasks themselves are never ranked."""

import textwrap
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np

from rlrun.analysis import statistics
from rlrun.analysis.by_key import against_key
from rlrun.analysis.control import MOST_SHOWN
from rlrun.analysis.marks import add_key, draw_bars
from rlrun.analysis.parts import Picture, ReportStyle, Rows, Section, Table, interval_columns, rows_of
from rlrun.analysis.runs import keys_that_differ
from rlrun.core import plotting
from rlrun.core.types import Array

_SCALE = (
    "Each task's scores are scaled so that its worst run here is 0 and its best 1, so they depend on what is compared."
)
_METHOD = {"interval": statistics.BOOTSTRAP}


def _normalised(sections: list[Section], labels: list[str]) -> tuple[dict[str, list[Array]], Rows]:
    """For each setting, its scores on each task; and those as rows. A seed that did not finish scores 0."""
    scaled: dict[str, list[Array]] = {label: [] for label in labels}
    rows: Rows = []
    for section in sections:
        own = [one for one in section.scored if one.label in scaled]
        sign = 1 if section.maximize else -1
        merits = np.concatenate([sign * one.scores for one in own])
        for one in own:
            shares = (sign * one.scores - merits.min()) / np.ptp(merits) if np.ptp(merits) else np.ones(len(one.scores))
            scaled[one.label].append(np.r_[shares, np.zeros(one.lost)])
            for seed, score in zip_longest(one.seeds, scaled[one.label][-1].tolist()):
                rows.append({"setting": one.label, "task": section.title, "seed": seed, "normalised score": score})
    return scaled, rows


def _aggregate(label: str, tasks: list[Array]) -> dict[str, Any]:
    row: dict[str, Any] = {"setting": label, "tasks": len(tasks), "runs": sum(map(len, tasks))}
    row |= interval_columns("IQM", statistics.across_tasks(statistics.interquartile_mean, tasks))
    return row | interval_columns("mean", statistics.across_tasks(np.average, tasks))


def _aggregate_picture(rows: Rows, scaled: dict[str, list[Array]], look: ReportStyle) -> Picture:
    figure = plotting.new_figure(7.5, 1.9 + 0.45 * len(rows))
    panels = figure.subplots(1, 2, sharey=True, sharex=True)
    for axes, name, title in zip(panels, ("IQM", "mean"), ("Interquartile mean", "Mean"), strict=True):
        bars = []
        for row in rows:
            label = row["setting"]
            interval = (row[name], row[f"{name} low"], row[f"{name} high"])
            bars.append((label, interval, np.concatenate(scaled[label]), look.style(label)))
        draw_bars(axes, bars)
        axes.set(title=title, xlabel="Normalised score", xlim=(-0.03, 1.03))
    key = f"Ticks: each seed on each task. Bars: {statistics.BOOTSTRAP}."
    add_key(figure, key)
    return Picture("aggregate-scores", f"{_SCALE} {key} {statistics.CAUTION}", figure, rows, _METHOD)


def _profiles(scaled: dict[str, list[Array]], look: ReportStyle) -> Picture:
    figure = plotting.new_figure(7.5, 4)
    axes = figure.subplots()
    rows: Rows = []
    for label, tasks in scaled.items():
        thresholds = np.unique(np.concatenate([[0, 1], *tasks]))
        shares = statistics.performance_profile(tasks, thresholds)
        axes.plot(thresholds, shares, drawstyle="steps-post", label=textwrap.fill(label, 36), **look.style(label))
        rows += rows_of({"threshold": thresholds, "share above": shares}, setting=label)
    axes.set(xlabel="Normalised score", ylabel="Share of runs that score more", ylim=(-0.03, 1.03))
    plotting.legend(figure, axes)
    return Picture("profiles", "Performance profiles: a line above another is better at every level.", figure, rows)


def _against_env_keys(sections: list[Section], look: ReportStyle) -> Iterator[Picture]:
    """Where the tasks are one env with other values of a key."""
    configs = [section.scored[0].config for section in sections]
    keys = [key for key in keys_that_differ(configs, []) if key.startswith("env.")]
    if {"env.kind", "env.id"} & set(keys) or len({section.score_name for section in sections}) > 1:
        return
    settings = [(one.label, keys, one) for section in sections for one in section.scored]
    for key in keys:
        yield from against_key(key, settings, sections[0].score_name, look)


def across_tasks(sections: list[Section], look: ReportStyle) -> Section | None:
    """Over the settings that have scores on every one of these tasks."""
    sections = [section for section in sections if section.scored]
    if len(sections) < 2:
        return None
    names = ", ".join(section.title for section in sections)
    summary = Section(f"Across {names}" if len(names) < 80 else f"Across {len(sections)} tasks")
    each = [[one.label for one in section.scored] for section in sections]
    labels = [label for label in each[0] if all(label in own for own in each)]
    if len(labels) > 1:
        scaled, each_run = _normalised(sections, labels)
        rows = sorted(map(_aggregate, scaled, scaled.values()), key=lambda row: -row["IQM"])
        shown = {row["setting"]: scaled[row["setting"]] for row in rows[:MOST_SHOWN]}
        lacking = len({label for own in each for label in own}) - len(labels)
        caption = (
            f"{_SCALE} Tasks count alike, and a seed that did not finish scores 0. "
            f"Low and high bound a {statistics.BOOTSTRAP}. The next table has each seed."
        )
        if lacking:
            caption += f" Settings left out for lacking a task: {lacking}."
        summary.parts += [
            _aggregate_picture(rows[:MOST_SHOWN], scaled, look),
            _profiles(shown, look),
            Table("aggregates", caption, rows, _METHOD),
            Table("normalised", "Each run's normalised score.", each_run),
        ]
    summary.parts += _against_env_keys(sections, look)
    return summary if summary.parts else None
