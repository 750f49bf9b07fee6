"""Scores against each key that was swept."""

import textwrap
from collections.abc import Iterator
from typing import Any

from rlrun.analysis import statistics
from rlrun.analysis.marks import add_key
from rlrun.analysis.parts import Picture, ReportStyle, Rows, Scored
from rlrun.analysis.runs import keys_that_differ, short
from rlrun.core import plotting

_MOST_KEYS = 8
_MOST_LINES = 7


def against_key(
    key: str, settings: list[tuple[str, list[str], Scored]], score_name: str, look: ReportStyle
) -> Iterator[Picture]:
    """Each setting comes with its line's name, and the keys that vary. Nothing is drawn if no line has two points."""
    lines: dict[str, list[Scored]] = {}
    for name, keys, one in settings:
        if key in keys and key in one.config:
            fixed = [f"{other.removeprefix('agent.')}={short(one.config.get(other))}" for other in keys if other != key]
            lines.setdefault(" ".join([name, *fixed]), []).append(one)
    if all(len(line) < 2 for line in lines.values()):
        return
    figure = plotting.new_figure(7.5, 4)
    axes = figure.subplots()
    values = [one.config[key] for line in lines.values() for one in line]
    names = [] if all(type(value) in (int, float) for value in values) else sorted(set(map(short, values)))
    rows: Rows = []
    for number, (label, line) in enumerate(list(lines.items())[:_MOST_LINES]):
        style = look.style(label) | {"markersize": 5}
        line.sort(key=lambda one: short(one.config[key]) if names else one.config[key])
        shown = x = [one.config[key] for one in line]
        if names:
            # Side by side, where the values are not numbers.
            shown = list(map(short, shown))
            x = [names.index(name) + 0.08 * (number - (min(len(lines), _MOST_LINES) - 1) / 2) for name in shown]
            style["linestyle"] = ""
        intervals = [statistics.mean_interval(one.scores) for one in line]
        axes.plot(x, [mean for mean, _, _ in intervals], label=textwrap.fill(label, 36), **style)
        for place, value, one, (mean, low, high) in zip(x, shown, line, intervals, strict=True):
            axes.vlines(place, low, high, color=style["color"], linewidth=1, alpha=0.6)
            axes.plot([place] * len(one.scores), one.scores, "_", color=style["color"], markersize=6, alpha=0.7)
            row = {"line": label, key: value, "seeds": len(one.scores), "lost": one.lost}
            rows.append(row | {"mean": mean, "low": low, "high": high} | one.by_seed)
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
    caption = f"{marks} {statistics.CAUTION} Along a line, all else is fixed or moves with this key.{omitted}"
    yield Picture(f"by-{key}", caption, figure, rows, {"interval": statistics.STUDENT})


def against_keys(scored: list[Scored], score_name: str, look: ReportStyle) -> Iterator[Picture]:
    """Keys that always move together are drawn once, as the first of them."""
    swept = {}
    for agent in dict.fromkeys(one.config["agent"] for one in scored):
        swept[agent] = _independent([one.config for one in scored if one.config["agent"] == agent])
    settings = [(one.config["agent"], swept[one.config["agent"]], one) for one in scored]
    for key in list(dict.fromkeys(key for keys in swept.values() for key in keys))[:_MOST_KEYS]:
        yield from against_key(key, settings, score_name, look)


def _independent(configs: list[dict[str, Any]]) -> list[str]:
    patterns: dict[tuple[int, ...], str] = {}
    for key in keys_that_differ(configs, ["steps", "label", "code.*"]):
        texts = [short(config.get(key)) for config in configs]
        patterns.setdefault(tuple(map(texts.index, texts)), key)
    return list(patterns.values())
