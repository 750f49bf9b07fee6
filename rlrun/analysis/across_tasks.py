"""Settings compared over several tasks. Tasks themselves are never ranked."""

import textwrap
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from rlrun.analysis import statistics
from rlrun.analysis.by_key import Lines, key_picture
from rlrun.analysis.control import MOST_SHOWN
from rlrun.analysis.parts import Picture, ReportStyle, Rows, Section, Table, add_key
from rlrun.analysis.runs import keys_that_differ, short
from rlrun.core import plotting
from rlrun.core.types import Array

_SCALE = (
    "Each task's scores are scaled so that its worst run here is 0 and its best 1, so they depend on what is compared."
)
_METHOD = {"interval": statistics.BOOTSTRAP}


def _normalised(sections: list[Section], labels: list[str]) -> dict[str, list[Array]]:
    """For each setting, its scores on each task. A seed that did not finish scores 0."""
    scaled: dict[str, list[Array]] = {label: [] for label in labels}
    for section in sections:
        own, sign = [one for one in section.scored if one.label in scaled], 1 if section.maximize else -1
        merits = np.concatenate([sign * one.scores for one in own])
        for one in own:
            shares = (sign * one.scores - merits.min()) / np.ptp(merits) if np.ptp(merits) else np.ones(len(one.scores))
            scaled[one.label].append(np.r_[shares, np.zeros(one.lost)])
    return scaled


def _aggregates(scaled: dict[str, list[Array]]) -> Rows:
    rows: Rows = []
    for label, tasks in scaled.items():
        rows.append({"setting": label, "tasks": len(tasks), "runs": sum(map(len, tasks))})
        for name, statistic in (("IQM", statistics.interquartile_mean), ("mean", np.average)):
            rows[-1] |= dict(
                zip((name, f"{name} low", f"{name} high"), statistics.across_tasks(statistic, tasks), strict=True)
            )
    return sorted(rows, key=lambda row: -row["IQM"])


def _each_run(sections: list[Section], scaled: dict[str, list[Array]]) -> Rows:
    """A seed that did not finish has a score here, but no number."""
    rows: Rows = []
    for label, tasks in scaled.items():
        for section, scores in zip(sections, tasks, strict=True):
            seeds = next(one.seeds for one in section.scored if one.label == label)
            for seed, score in zip_longest(seeds or [], scores.tolist()):
                rows.append({"setting": label, "task": section.title, "seed": seed, "normalised score": score})
    return rows


def _aggregate_picture(rows: Rows, scaled: dict[str, list[Array]], look: ReportStyle) -> Picture:
    figure = plotting.new_figure(7.5, 1.9 + 0.45 * len(rows))
    panels = figure.subplots(1, 2, sharey=True, sharex=True)
    for axes, name, title in zip(panels, ("IQM", "mean"), ("Interquartile mean", "Mean"), strict=True):
        for index, row in enumerate(rows):
            style = look.style(row["setting"])
            axes.plot([row[f"{name} low"], row[f"{name} high"]], [index] * 2, color=style["color"], linewidth=2)
            axes.plot(row[name], index, **style | {"markersize": 7})
            runs = np.concatenate(scaled[row["setting"]])
            axes.plot(runs, np.full(len(runs), index + 0.25), "|", color=style["color"], markersize=7)
        axes.set(title=title, xlabel="Normalised score", ylim=(len(rows) - 0.5, -0.5), xlim=(-0.03, 1.03))
        axes.set_yticks(range(len(rows)), [textwrap.fill(row["setting"], 32) for row in rows])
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
        rows += [
            {"setting": label, "threshold": at, "share above": share}
            for at, share in zip(thresholds, shares, strict=True)
        ]
    axes.set(xlabel="Normalised score", ylabel="Share of runs that score more", ylim=(-0.03, 1.03))
    plotting.legend(figure, axes)
    return Picture("profiles", "Performance profiles: a line above another is better at every level.", figure, rows)


def _against_env_keys(sections: list[Section], look: ReportStyle) -> Iterator[Picture]:
    """Where the tasks are one env with other values of a key."""
    configs = [section.scored[0].config for section in sections]
    keys = [key for key in keys_that_differ(configs, []) if key.startswith("env.")]
    if {"env.kind", "env.id"} & set(keys) or len({section.score_name for section in sections}) > 1:
        return
    for key in keys:
        lines: Lines = {}
        for one in (one for section in sections for one in section.scored if key in one.config):
            fixed = [f"{other}={short(one.config.get(other))}" for other in keys if other != key]
            lines.setdefault(" ".join([one.label, *fixed]), []).append((one.config[key], one))
        if any(len(points) > 1 for points in lines.values()):
            yield key_picture(key, lines, sections[0].score_name, look)


def across_tasks(sections: list[Section], look: ReportStyle) -> Section | None:
    """Over the settings that have scores on every one of these tasks."""
    sections = [section for section in sections if section.scored]
    if len(sections) < 2:
        return None
    names = ", ".join(section.title for section in sections)
    summary = Section(f"Across {names}" if len(names) < 80 else f"Across {len(sections)} tasks")
    each = [[one.label for one in section.scored] for section in sections]
    if len(labels := [label for label in each[0] if all(label in own for own in each)]) > 1:
        scaled = _normalised(sections, labels)
        rows = _aggregates(scaled)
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
            Table("normalised", "Each run's normalised score.", _each_run(sections, scaled)),
        ]
    summary.parts += _against_env_keys(sections, look)
    return summary if summary.parts else None
