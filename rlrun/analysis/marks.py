"""The marks that every report's figures are made of."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from rlrun.core import plotting
from rlrun.core.types import Array

Curve = tuple[Array, Array]
WIDE_RANGE = 30
"""A ratio of largest to smallest above which a linear scale would flatten the small."""


def add_key(figure: Figure, text: str) -> None:
    """Say what the marks are on the figure itself, since its files travel without their caption."""
    text = textwrap.fill(text, round(17 * figure.get_figwidth()), break_on_hyphens=False)
    # A narrow figure's legend is where this would go.
    if figure.legends and plotting.is_narrow(figure):
        figure.legends[0].set_title(text, prop=FontProperties(size=6))
    else:
        figure.supxlabel(text, fontsize=7, color="0.3")


def grid(titles: Sequence[str], columns: int, size: tuple[float, float], **sharing: Any) -> tuple[Figure, list[Axes]]:
    """A panel of this `size` for each title, in at most so many columns."""
    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = plotting.new_figure(max(6, 1.6 + size[0] * columns), max(4, 1 + size[1] * rows))
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes, title in zip(panels, titles, strict=False):
        width = round(13 * figure.get_figwidth() / (columns + 0.5))
        axes.set_title("\n".join(textwrap.fill(line, width) for line in title.splitlines()), fontsize=9)
    for spare in panels[len(titles) :]:
        spare.remove()
    return figure, panels[: len(titles)]


def fit_errors(axes: Axes, least: float, most: float) -> None:
    """The y axis, for errors between these."""
    if least > 0 and most > WIDE_RANGE * least:
        plotting.logarithmic(axes.yaxis)
        axes.set_ylim(least / 1.5, most)
    else:
        axes.set_ylim(max(0, least - (most - least) / 8) if least > 0.3 * most else 0, most)


def draw_band(axes: Axes, x: Array, interval: Sequence[Array], seeds: Sequence[Curve], style: dict[str, Any]) -> None:
    """A mean, the band from low to high, and each seed as a thin line."""
    mean, low, high = interval
    colour = style["color"]
    axes.plot(x, mean, zorder=3, **style)
    for own_x, own_y in seeds:
        line = "-" if len(own_x) > 1 else "_"
        axes.plot(own_x, own_y, line, color=colour, linewidth=0.5, alpha=0.55 if len(seeds) <= 10 else 0.3)
    # The interval of three seeds can be many times their spread, and must not set the scale.
    limits = axes.dataLim.frozen()
    axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
    axes.dataLim.set(limits)


def draw_bars(axes: Axes, bars: Iterable[tuple[str, Sequence[Any], Array, Any]]) -> None:
    """A row for each label, interval, seeds' scores and style."""
    labels = []
    for row, (label, (value, low, high), scores, style) in enumerate(bars):
        axes.plot([low, high], [row, row], color=style["color"], linewidth=2)
        axes.plot(value, row, **style | {"markersize": 7})
        axes.plot(scores, np.full(len(scores), row + 0.25), "|", color=style["color"], markersize=7)
        labels.append(textwrap.fill(label, min(32, round(6 * axes.figure.bbox.width / axes.figure.dpi))))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.5)
