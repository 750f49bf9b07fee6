"""What a report is made of."""

from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure


@dataclass
class Table:
    name: str
    caption: str
    rows: list[dict[str, Any]]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))


@dataclass
class Picture:
    name: str
    caption: str
    figure: Figure


@dataclass
class Section:
    title: str
    parts: list[Table | Picture] = field(default_factory=list)
