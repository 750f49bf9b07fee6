"""Scores against each key that was swept."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlrun.analysis import statistics
from rlrun.analysis.parts import Picture, ReportStyle, Rows, Scored, add_key
from rlrun.analysis.runs import keys_that_differ, short
from rlrun.core import plotting

_MOST_KEYS, _MOST_LINES = 8, 7
Lines = dict[str, list[tuple[Any, Scored]]]
"""By label: each value of the key, and the setting that had it."""


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def key_picture(key: str, lines: Lines, score_name: str, look: ReportStyle) -> Picture:
    figure = plotting.new_figure(7.5, 4)
    axes, values = figure.subplots(), [value for points in lines.values() for value, _ in points]
    names = None if all(map(_is_number, values)) else sorted(set(map(short, values)))
    rows: Rows = []
    for number, (label, points) in enumerate(list(lines.items())[:_MOST_LINES]):
        # Side by side, where the values are not numbers.
        shift = 0.08 * (number - (min(len(lines), _MOST_LINES) - 1) / 2)
        placed = sorted(
            ((names.index(short(value)) + shift if names else value, value, one) for value, one in points),
            key=lambda point: point[0],
        )
        x, style = [place for place, *_ in placed], look.style(label) | ({"linestyle": ""} if names else {})
        mean, low, high = np.array([statistics.mean_interval(one.scores) for *_, one in placed]).T
        axes.plot(x, mean, label=textwrap.fill(label, 36), **style | {"markersize": 5})
        axes.vlines(x, low, high, color=style["color"], linewidth=1, alpha=0.6)
        for (place, value, one), *interval in zip(placed, mean, low, high, strict=True):
            axes.plot([place] * len(one.scores), one.scores, "_", color=style["color"], markersize=6, alpha=0.7)
            row = {"line": label, key: short(value) if names else value, "seeds": len(one.scores), "lost": one.lost}
            rows.append(row | dict(zip(("mean", "low", "high"), interval, strict=True)) | one.by_seed)
    if names:
        axes.set_xticks(range(len(names)), [textwrap.fill(name, 18) for name in names])
        axes.set_xlim(-0.5, len(names) - 0.5)
    else:
        plotting.fit_values(axes, sorted(set(values)))
    axes.set(xlabel=key, ylabel=score_name[:1].upper() + score_name[1:])
    plotting.legend(figure, axes)
    omitted = f" {_MOST_LINES} of {len(lines)} lines are drawn." if len(lines) > _MOST_LINES else ""
    marks = f"Markers: means over the seeds that finished. Dashes: each seed. Bars: {statistics.STUDENT}."
    add_key(figure, marks)
    caption = f"{marks} {statistics.CAUTION} Along a line, all else is fixed.{omitted}"
    return Picture(f"by-{key}", caption, figure, rows, {"interval": statistics.STUDENT})


def against_keys(scored: list[Scored], score_name: str, look: ReportStyle) -> Iterator[Picture]:
    """Keys that always move together are drawn once, as the first of them."""
    agents = {
        one.config["agent"]: [other for other in scored if other.config["agent"] == one.config["agent"]]
        for one in scored
    }
    swept = {agent: _independent([one.config for one in own]) for agent, own in agents.items()}
    for key in list(dict.fromkeys(key for keys in swept.values() for key in keys))[:_MOST_KEYS]:
        lines: Lines = {}
        for one in (one for one in scored if key in swept[one.config["agent"]] and key in one.config):
            fixed = [
                f"{other.removeprefix('agent.')}={short(one.config.get(other))}"
                for other in swept[one.config["agent"]]
                if other != key
            ]
            lines.setdefault(" ".join([one.config["agent"], *fixed]), []).append((one.config[key], one))
        if any(len(points) > 1 for points in lines.values()):
            yield key_picture(key, lines, score_name, look)


def _independent(configs: list[dict[str, Any]]) -> list[str]:
    patterns: dict[tuple[int, ...], str] = {}
    for key in keys_that_differ(configs, ["steps", "label"]):
        texts = [short(config.get(key)) for config in configs]
        patterns.setdefault(tuple(map(texts.index, texts)), key)
    return list(patterns.values())
