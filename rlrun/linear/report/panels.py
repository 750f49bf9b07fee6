"""What the prediction figures have in common: panels, scales, and lines that may coincide."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlrun.core import plotting
from rlrun.core.types import Array

WIDE_RANGE = 30
"""A ratio of largest to smallest above which a linear scale would flatten the small."""
MOST_QUESTIONS = 12


def grid(titles: Sequence[str], **sharing: Any) -> tuple[Figure, list[Axes]]:
    columns = min(4, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = plotting.new_figure(max(6, 1.6 + 2.5 * columns), 4 if columns < 3 else 1 + 2.3 * rows)
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes, title in zip(panels, titles, strict=False):
        axes.set_title(wrapped(title, 32 if columns > 1 else 60), fontsize=9)
    for spare in panels[len(titles) :]:
        spare.remove()
    return figure, panels[: len(titles)]


def stack(titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """A panel for each question, up to a limit."""
    shown, columns = titles[:MOST_QUESTIONS], 1 + (len(titles) > 4)
    rows = math.ceil(len(shown) / columns)
    figure = plotting.new_figure(6 + 3 * columns, max(4, 0.8 + 1.9 * rows))
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes, title in zip(panels, shown, strict=False):
        axes.set_title(title + (f" (of {len(titles)} questions)" if len(titles) > len(shown) else ""), fontsize=9)
    for spare in panels[len(shown) :]:
        spare.remove()
    return figure, panels[: len(shown)]


def wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())


def fit_errors(axes: Axes, least: float, most: float) -> None:
    """The y axis, for errors between these."""
    if least > 0 and most > WIDE_RANGE * least:
        plotting.logarithmic(axes.yaxis)
        axes.set_ylim(least / 1.5, most)
    else:
        axes.set_ylim(max(0, least - (most - least) / 8) if least > 0.3 * most else 0, most)


def styles(lines: Sequence[Array], places: Sequence[int]) -> list[dict[str, Any]]:
    """A line that lies on earlier ones is drawn thinner than they are, so that each shows."""
    finite = [np.nan_to_num(np.asarray(line, float), posinf=0, neginf=0) for line in lines]

    def coincide(one: Array, other: Array) -> bool:
        return one.shape == other.shape and bool(np.abs(one - other).max() <= 0.02 * np.ptp(one))

    chosen = []
    for index, line in enumerate(finite):
        above = sum(coincide(line, other) for other in finite[index + 1 :])
        marks = {"markevery": (index * len(line) // (8 * len(lines)), max(1, len(line) // 8))}
        chosen.append(plotting.line_style(places[index]) | marks | {"linewidth": min(6, 1.3 + 1.6 * above)})
    return chosen
