"""A text file as a table of cells.

The `csv` module splits the rows, because pandas pads a short one and takes a long one's first cell for an index.
"""

import csv
import io
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from rlrun.core.errors import InputError, nearest, suggest

_SEPARATORS = ";,\t| "
_HEAD_LINES = 250
_COMMENTS = ("# ", "#\n", "```")
_NUMBER = re.compile(r"\s*(true|false|[-+\N{MINUS SIGN}]?[.,]?\d[\d.,]*(e[-+]?\d+)?)\s*", re.IGNORECASE)
_VALUE = re.compile(r"\s*(\W?\d.*|true|false|n/?a|nan|null|none|-?inf|#.*)\s*", re.IGNORECASE)
"""What a row of units does not hold."""


class Row(NamedTuple):
    line: int
    cells: list[str]


def _folded(name: str) -> str:
    """Alike for names that differ in letter case, spaces or a comment's mark."""
    return " ".join(name.casefold().split()).removeprefix("#").strip() or name.strip()


def places_of(wanted: Iterable[str], names: Sequence[str]) -> list[int]:
    alike: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        alike.setdefault(_folded(name), []).append(place)
    places = []
    for name in wanted:
        found = alike.get(_folded(name), [])
        found = [place for place in found if names[place].strip() == name] or found
        if not found:
            shown = {one.strip() for one in [*nearest(name, names), *names[:50]]}
            raise InputError(f"There is no column {name}. {suggest(name, shown)}")
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are called {name}. Give each a name of its own.")
        places.append(found[0])
    return places


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Without the empty ones."""
    if separator == " ":
        lines = (text.strip() + "\n" for text in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {line} starts a cell that is too long. Is a quote left open?") from error


def _data(lines: Iterable[str], separator: str, below: int) -> Iterator[Row]:
    """The rows below a line, without comments. A spreadsheet's #N/A is no comment."""
    kept = ("\n" if line <= below or text.startswith(_COMMENTS) else text for line, text in enumerate(lines, 1))
    return _rows(kept, separator)


def _is_numbers(cells: list[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in cells if cell)


def _separator_of_numbers(head: list[str], below: int) -> str | None:
    """What parts the first row of data, if that holds only numbers."""
    for separator in _SEPARATORS:
        with suppress(InputError, StopIteration):
            cells = next(_data(head, separator, below)).cells
            if _is_numbers(cells) and (len(cells) > 1 or separator == " "):
                return separator
    return None


def _header(head: list[str], wanted: list[str]) -> tuple[Row, str]:
    """The row that has the most of the wanted names, and its separator. Rows above it are titles."""
    sought = set(map(_folded, wanted))
    candidates = []
    for separator in _SEPARATORS:
        rows: list[Row] = []
        with suppress(InputError):
            rows.extend(_rows(head, separator))
        for line, cells in rows:
            names = cells[1:] if separator == " " and cells[0] == "#" else cells
            # Numbers name columns only on the first line, where pandas writes them.
            if line == 1 or not _is_numbers(names):
                matches = len(sought.intersection(map(_folded, names)))
                misfit = abs(len(names) - len(rows[len(rows) // 2].cells))
                # A title may hold the names as words, so spaces come last.
                rank = (matches, separator != " " or not matches, -misfit, sum(map(bool, names)))
                candidates.append((rank, Row(line, names), separator))
    if not candidates:
        raise InputError("It is empty, or has no header.")
    best, header, separator = max(candidates, key=lambda candidate: candidate[0])
    if not best[0] and (between_numbers := _separator_of_numbers(head, 0)):
        width = len(next(_data(head, between_numbers, 0)).cells)
        return Row(0, [f"column{number + 1}" for number in range(width)]), between_numbers
    for rank, other, _ in candidates:
        if rank == best and places_of(wanted, other.cells) != places_of(wanted, header.cells):
            raise InputError(f"Lines {header.line} and {other.line} could each be the header. Remove the other one.")
    for row in _data(head[: header.line - 1], separator, 0):
        if len(row.cells) == len(header.cells) and all(map(_NUMBER.fullmatch, row.cells)):
            raise InputError(f"Line {row.line} holds data above the header on line {header.line}. Move the header up.")
    return header, separator


class Table:
    """Its layout is found from the first lines, and `rows` holds every later one to that."""

    def __init__(self, text: str, wanted: list[str]) -> None:
        self._lines = io.StringIO(text, newline=None).readlines()
        head = self._lines[:_HEAD_LINES]
        (line, self.names), self.separator = _header(head, wanted)
        self._below = line + "".join(self.names).count("\n")
        is_comment = head[line - 1].startswith("# ")
        if is_comment or len(self.names) == 1:
            # numpy.savetxt writes its header as it was typed, and a lone name shows no separator.
            found = _separator_of_numbers(head, self._below)
            if found and (found != "," or len(self.names) > 1):
                self.separator = found
        self.sample = list(islice(_data(self._lines, self.separator, self._below), _HEAD_LINES))
        if self.sample and self._is_units(self.sample[0].cells):
            self._below = self.sample.pop(0).line
        if not self.sample:
            raise InputError("It has no rows below its header.")
        width = statistics.mode(len(row.cells) for row in self.sample)
        if width == len(self.names) + 1 and not is_comment and self._has_row_names():
            self.names = ["", *self.names]
        # A separator may end the header, or every row.
        self.width = max(width, *(place for place, name in enumerate(self.names, 1) if name.strip()))

    def _is_units(self, cells: list[str]) -> bool:
        return len(cells) > 1 and cells != self.names and not any(map(_VALUE.fullmatch, cells))

    def _has_row_names(self) -> bool:
        """R's write.table starts each row with a name, for which the header has no cell."""
        text = self._lines[self.sample[0].line - 1]
        is_quoted = text.startswith('"') and any(map(str.isalnum, re.sub('"[^"]*"', "", text)))
        is_counted = all(row.cells[0] == str(count) for count, row in enumerate(self.sample, 1))
        if not any(row.cells[-1].strip() for row in self.sample):
            return is_quoted and is_counted
        # Among commas, the further cell may be the decimals of a number.
        return is_quoted or (is_counted and self.separator != ",")

    def rows(self, uneven: bool) -> Iterator[tuple[int, list[str]]]:
        """Refuses a row whose cells may stand under the wrong names."""
        named = len(self.names)
        for line, cells in _data(self._lines, self.separator, self._below):
            text = self.separator.join(cells)
            if "".join(cells[named:]).strip():
                raise InputError(
                    f"Line {line} has {len(cells)} cells, but the header names {named}: {text[:60]!r}. "
                    f"Give every column a name, and quote values that hold {self.separator!r}."
                )
            if len(cells) != self.width and not uneven:
                raise InputError(
                    f"Line {line} has {len(cells)} cells where {self.width} should be: {text[:60]!r}. Mend or "
                    "remove it. If rows differ only by empty cells at their ends, set env.uneven_rows=true."
                )
            # A note may run over several lines, but these then do not look like rows themselves.
            if "\n" in text and sum(part.count(self.separator) >= self.width - 1 for part in text.split("\n")) > 1:
                raise InputError(f'Line {line} opens a quote (") that takes in the rows below. Remove or close it.')
            yield line, cells + [""] * (named - len(cells))
