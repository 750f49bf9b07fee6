"""A text file as rows of cells under a header.

The `csv` module splits the rows, because pandas pads a short one and takes a long one's first cell for an index.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from rlrun.core.errors import InputError, nearest, suggest
from rlrun.linear.stream.numerals import is_number

_SEPARATORS = ";,\t| "
_MISSING = re.compile(r"|n/?a|nan|null|none|[-+]?inf|#.*", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    names: list[str]
    separator: str
    first_line: int
    """Of the data."""
    width: int
    """The cells in each row. Those beyond the names are empty."""


def folded(name: str) -> str:
    """Alike for names that differ in letter case, spaces or a comment's mark."""
    return " ".join(name.casefold().split()).removeprefix("#").strip() or name.strip()


def places_of(wanted: Iterable[str], names: Sequence[str]) -> list[int]:
    alike: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        alike.setdefault(folded(name), []).append(place)
    places = []
    for name in wanted:
        found = alike.get(folded(name), [])
        found = [place for place in found if names[place].strip() == name] or found
        if not found:
            shown = {*nearest(name, names), *names[:50]}
            raise InputError(f"There is no column {name}. {suggest(name, {one.strip() for one in shown})}")
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are called {name}. Give each a name of its own.")
        places.append(found[0])
    return places


def _is_comment(text: str) -> bool:
    # A spreadsheet's #N/A is none, and a Markdown fence is one.
    return text.startswith(("# ", "#\n", "```"))


def _rows(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """Without the empty ones."""
    if separator == " ":
        lines = (text.strip() + "\n" for text in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"Line {line} starts a cell that is too long. Is a quote left open?") from error


def data_rows(lines: Iterable[str], separator: str, first_line: int) -> Iterator[Row]:
    return _rows(("\n" if _is_comment(text) else text for text in lines), separator, first_line)


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


class _Header(NamedTuple):
    rank: tuple[int, ...]
    line: int
    names: list[str]
    separator: str


def _possible_headers(head: list[str], wanted: set[str]) -> Iterator[_Header]:
    for separator in _SEPARATORS:
        rows: list[Row] = []
        with suppress(InputError):
            rows.extend(_rows(head, separator))
        for line, names in rows:
            if separator == " " and names[0] == "#":
                names = names[1:]
            # Numbers name columns only on the first line, where pandas writes them.
            if all(map(is_number, filter(None, names))) and (line > 1 or separator == " "):
                continue
            matches = len(wanted.intersection(map(folded, names)))
            misfit = abs(len(names) - len(rows[len(rows) // 2].cells))
            # A title may hold the names as words, so spaces come last.
            rank = (matches, separator != " " or not matches, -misfit, sum(map(bool, names)))
            yield _Header(rank, line, names, separator)


def _header(head: list[str], wanted: list[str]) -> _Header | None:
    """The row that has the most of the wanted names. None if the file is numbers from the start."""
    headers = list(_possible_headers(head, set(map(folded, wanted))))
    best = max(headers, key=lambda header: header.rank, default=None)
    if best is None or not best.rank[0]:
        return None if _separator_of_numbers(head) else best
    places = places_of(wanted, best.names)
    for other in headers:
        if other.rank == best.rank and other.line != best.line and places_of(wanted, other.names) != places:
            raise InputError(f"Lines {best.line} and {other.line} could each be the header. Remove the other one.")
    return best


def _separator_of_numbers(head: list[str]) -> str | None:
    """What parts the first row, if that holds only numbers."""
    for separator in _SEPARATORS:
        with suppress(InputError, StopIteration):
            cells = next(data_rows(head, separator, 1)).cells
            if (len(cells) > 1 or separator == " ") and all(map(is_number, filter(None, cells))):
                return separator
    return None


def _has_row_names(head: list[str], rows: list[Row], separator: str) -> bool:
    """R's write.table starts each row with a name, for which the header has no cell."""
    text = head[rows[0].line - 1]
    is_quoted = text.startswith('"') and any(map(str.isalnum, re.sub('"[^"]*"', "", text)))
    is_counted = all(row.cells[0] == str(count) for count, row in enumerate(rows, 1))
    if is_quoted and is_counted:
        return True
    ends_empty = not any(row.cells[-1].strip() for row in rows)
    # Among commas, the further cell may be the decimals of a number.
    return not ends_empty and (is_quoted or (is_counted and separator != ","))


def _is_units(row: Row, wanted: list[str]) -> bool:
    filled = [cell.strip() for cell in row.cells if cell.strip()]
    has_value = any(is_number(cell) or cell[0].isdigit() or _MISSING.fullmatch(cell) for cell in filled)
    has_name = set(map(folded, wanted)) <= set(map(folded, filled))
    return len(row.cells) > 1 and not has_value and not has_name


def find_table(head: list[str], wanted: list[str]) -> Table:
    """From a file's first lines. Those above the header are titles."""
    header = _header(head, wanted)
    if header is None:
        return _numbered_table(head, wanted)
    _, line, names, separator = header
    places_of(wanted, names)
    for row in data_rows(head[: line - 1], separator, 1):
        if len(row.cells) == len(names) and all(map(is_number, row.cells)):
            raise InputError(f"Line {row.line} holds data above the header on line {line}. Move the header up.")
    first_line = line + 1 + "".join(names).count("\n")
    found = _separator_of_numbers(head[first_line - 1 :])
    # numpy.savetxt writes its header as it was typed, and a lone name shows no separator. A comma may be decimal.
    if found and (_is_comment(head[line - 1]) if len(names) > 1 else found != ","):
        separator = found
    rows = list(data_rows(head[first_line - 1 :], separator, first_line))
    if rows and _is_units(rows[0], wanted):
        rows = rows[1:]
    if not rows:
        raise InputError("It has no rows below its header.")
    width = _usual_width(rows)
    if width == len(names) + 1 and _has_row_names(head, rows, separator):
        names = ["", *names]
    named = max(place for place, name in enumerate(names, 1) if name.strip())
    return Table(names, separator, rows[0].line, max(width, named))


def _numbered_table(head: list[str], wanted: list[str]) -> Table:
    separator = _separator_of_numbers(head)
    if separator is None:
        raise InputError("It is empty.")
    rows = list(data_rows(head, separator, 1))
    names = [f"column{number}" for number in range(1, _usual_width(rows) + 1)]
    for name in wanted:
        if folded(name) not in names:
            raise InputError(
                f"There is no column {name}: no header above line {rows[0].line} has that name. Add one, or call the "
                f"columns column1 to {names[-1]}."
            )
    return Table(names, separator, rows[0].line, len(names))
