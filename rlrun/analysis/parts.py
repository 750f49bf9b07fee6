"""What a report is made of."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from rlrun.core import plotting
from rlrun.core.types import Array

Rows = list[dict[str, Any]]


@dataclass
class ReportStyle:
    """What the reader asked for, and each setting's colour, which it keeps in every figure."""

    metric: str | None = None
    smooth: int = 1
    _places: dict[str, int] = field(default_factory=dict)

    def place(self, label: str) -> int:
        return self._places.setdefault(label, len(self._places))

    def style(self, label: str) -> Any:
        return plotting.line_style(self.place(label))


@dataclass
class Table:
    name: str
    caption: str
    rows: Rows
    methods: dict[str, str] = field(default_factory=dict)
    """Last columns for its CSV, which has no caption to say what its intervals are."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))


@dataclass
class Picture:
    name: str
    caption: str
    figure: Figure
    rows: Rows | None = None
    """Its data. None stands for the points of its labelled lines."""
    methods: dict[str, str] = field(default_factory=dict)
    """As in `Table`."""


def add_key(figure: Figure, text: str) -> None:
    """Say what the marks are on the figure itself, since its files travel without their caption."""
    text = textwrap.fill(text, round(17 * figure.get_figwidth()), break_on_hyphens=False)
    # A narrow figure's legend is where this would go.
    below = [legend for legend in figure.legends if legend.get_window_extent().y0 < figure.dpi / 4]
    if below:
        below[0].set_title(text, prop=FontProperties(size=6))
    else:
        figure.supxlabel(text, fontsize=7, color="0.3")


@dataclass
class Scored:
    """One setting on one task, with a score for each seed that finished."""

    label: str
    config: dict[str, Any]
    scores: Array
    lost: int = 0
    seeds: list[int] | None = None
    """Whose the scores are."""

    @property
    def by_seed(self) -> dict[str, float]:
        """As a table's columns."""
        if self.seeds is None:
            return {f"score {number}": score for number, score in enumerate(self.scores.tolist(), 1)}
        return {f"seed {seed}": score for seed, score in sorted(zip(self.seeds, self.scores.tolist(), strict=True))}


@dataclass
class Section:
    title: str
    parts: list[Table | Picture] = field(default_factory=list)
    scored: list[Scored] = field(default_factory=list)
    score_name: str = ""
    maximize: bool = True
