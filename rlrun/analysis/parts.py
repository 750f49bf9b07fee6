"""What a report is made of."""

from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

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


@dataclass
class Scored:
    """One setting on one task, with a score for each seed that finished."""

    label: str
    config: dict[str, Any]
    scores: Array
    lost: int = 0


@dataclass
class Section:
    title: str
    parts: list[Table | Picture] = field(default_factory=list)
    scored: list[Scored] = field(default_factory=list)
    score_name: str = ""
    maximize: bool = True
