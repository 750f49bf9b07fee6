"""What a report is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

from rlrun.core import plotting
from rlrun.core.types import Array

Rows = list[dict[str, Any]]


def rows_of(columns: dict[str, Array], **shared: Any) -> Rows:
    return [shared | dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def interval_columns(name: str, interval: Sequence[Any]) -> dict[str, float]:
    return dict(zip((name, f"{name} low", f"{name} high"), map(float, interval), strict=True))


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


@dataclass
class Scored:
    """One setting on one task, with a score for each seed that finished."""

    label: str
    config: dict[str, Any]
    scores: Array
    lost: int
    seeds: list[int]
    """Whose the scores are."""

    @property
    def by_seed(self) -> dict[str, float]:
        """As a table's columns."""
        return {f"seed {seed}": score for seed, score in sorted(zip(self.seeds, self.scores.tolist(), strict=True))}


@dataclass
class Section:
    title: str
    parts: list[Table | Picture] = field(default_factory=list)
    scored: list[Scored] = field(default_factory=list)
    score_name: str = ""
    maximize: bool = True
