"""Named columns from a table as people save it, or from an .npz."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bs4.dammit import UnicodeDammit

from rlrun.core.errors import InputError
from rlrun.core.machine import require_memory
from rlrun.core.types import Array
from rlrun.linear.stream.numerals import BREAK, Written, decimal_mark, is_number, values_of
from rlrun.linear.stream.table import Row, Table, data_rows, find_table, places_of
from rlrun.linear.tasks.checks import numbers
from rlrun.linear.tasks.files import naming, read_arrays

_HEAD_LINES = 250
_ROWS_AT_ONCE = 100
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)


class Request(NamedTuple):
    names: tuple[str, ...]
    """Columns of numbers."""
    label: str | None = None
    """A column of anything, which is only compared from row to row."""
    decimal: str | None = None
    uneven_rows: bool = False

    @property
    def wanted(self) -> list[str]:
        return [*self.names, self.label] if self.label else list(self.names)


@dataclass(frozen=True)
class Columns:
    numbers: dict[str, Array]
    changes_t: Array
    """True where the label differs from that of the row before."""
    row_t: Array
    """Each row's line in a text, or its index in an array."""


def _whole_rows(lines: Iterable[str], table: Table, request: Request) -> Iterator[Row]:
    """Refuses a row whose cells may stand under the wrong names."""
    named = len(table.names)
    for row in data_rows(lines, table.separator, table.first_line):
        line, cells = row
        if len(cells) > named and any(map(str.strip, cells[named:])):
            raise InputError(
                f"Line {line} has {len(cells)} cells, but the header names {named}: {_shown(cells, table)}. "
                f"Give every column a name, and quote values that hold {table.separator!r}."
            )
        if len(cells) != table.width and not request.uneven_rows:
            raise InputError(
                f"Line {line} has {len(cells)} cells where {table.width} should be: {_shown(cells, table)}. Mend or "
                "remove it. If rows differ only by empty cells at their ends, set env.uneven_rows=true."
            )
        if "\n" in "".join(cells) and _count_of_rows_in(cells, table) > 1:
            raise InputError(f'Line {line} opens a quote (") that takes in the rows below. Remove or close it.')
        if len(cells) < named:
            cells += [""] * (named - len(cells))
        yield row


def _shown(cells: list[str], table: Table) -> str:
    return repr(table.separator.join(cells)[:60])


def _count_of_rows_in(cells: list[str], table: Table) -> int:
    """A note may run over several lines, but these then do not look like rows themselves."""
    lines = table.separator.join(cells).replace('"', "").split("\n")
    rows = data_rows(lines, table.separator, 1)
    return sum(len(row.cells) >= table.width and any(map(is_number, row.cells)) for row in rows)


def _refuse_totals(last: Row, before: Row, values: list[Array]) -> None:
    for cell in map(str.strip, last.cells):
        if _SUMMARY.fullmatch(cell) and cell not in before.cells:
            raise InputError(f"Line {last.line} says {cell!r}, so it seems to sum up the others. Remove it.")
    # In any language, such a row has a word of its own, or a gap, beside numbers that dwarf the rest.
    pairs = zip(before.cells, last.cells, strict=False)
    if any(above != cell and not is_number(cell) for above, cell in pairs) and len(values[0]) > 4:
        for value_t in values:
            is_sum = np.isclose(value_t[-1], value_t[:-1].sum(), rtol=1e-6, atol=0)
            if is_sum and abs(value_t[-1]) > 2 * np.abs(value_t[:-1]).max():
                raise InputError(f"Line {last.line} holds {value_t[-1]:g}, the sum of the rows above. Remove it.")


def _lines(path: Path) -> Iterator[str]:
    size = path.stat().st_size
    if not size:
        return
    require_memory(4 * size, "The log", "Use fewer rows or columns.")
    # A byte-order mark decides, and else the first of these that fits every byte.
    encoding = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252", "latin-1"]).original_encoding
    with path.open(encoding=encoding) as file:
        for line, text in enumerate(file, 1):
            if BREAK in text:
                raise InputError(f"Line {line} is not text. Save the log as CSV.")
            yield text.removeprefix("\N{BYTE ORDER MARK}")


def _read_text(path: Path, request: Request) -> Columns:
    lines = _lines(path)
    head = list(islice(lines, _HEAD_LINES))
    table = find_table(head, request.wanted)
    places = places_of(request.wanted, table.names)
    rows = _whole_rows(chain(head[table.first_line - 1 :], lines), table, request)

    parts: list[list[str]] = [[] for _ in places]
    line_parts = []
    sample = ""
    ending: list[Row] = []
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        sample = sample or BREAK.join(cell.strip() for row in chunk for cell in row.cells)
        ending = [*ending, *chunk][-2:]
        line_parts.append(np.array([row.line for row in chunk]))
        for part, place in zip(parts, places, strict=True):
            part.append(BREAK.join([row.cells[place].strip() for row in chunk]))
    line_t = np.concatenate(line_parts)
    require_memory(32 * len(places) * len(line_t), "The log", "Use fewer rows or columns.")
    if table.width == 1 and len(set(np.diff(line_t))) > 1:
        line = line_t[np.diff(line_t).argmax()] + 1
        raise InputError(f"Line {line} has no value, and in a lone column that may be a gap. Mend or remove it.")

    changes_t = np.zeros(len(line_t), bool)
    if request.label:
        labels = BREAK.join(parts.pop()).split(BREAK)
        if "" in labels:
            line = line_t[labels.index("")]
            raise InputError(f"Line {line}, column {request.label}, is empty. Every row needs its episode.")
        changes_t[1:] = [label != before for before, label in pairwise(labels)]

    columns = []
    for name in request.names:
        columns.append(Written(name, BREAK.join(["", *parts.pop(0), ""]), line_t))
    if request.decimal:
        mark = {"point": ".", "comma": ","}[request.decimal]
    else:
        mark = decimal_mark(columns, BREAK + sample + BREAK, table.separator if table.width > 1 else "")
    values = {column.name: values_of(column, mark) for column in columns}
    _refuse_totals(ending[-1], ending[0], list(values.values()))
    return Columns(values, changes_t, line_t)


def _read_arrays(arrays: dict[str, Array], request: Request) -> Columns:
    stored = list(arrays.values())
    places = places_of(request.wanted, list(arrays))
    found = {name: stored[place] for name, place in zip(request.wanted, places, strict=True)}
    rows = max(1, len(np.atleast_1d(found[request.names[0]])))
    for name, values in found.items():
        if values.shape not in ((rows,), (rows, 1)):
            raise InputError(
                f"{name} has shape {values.shape}; each column should have one value for each of {rows} rows."
            )
    changes_t = np.zeros(rows, bool)
    if request.label:
        labels_t = found[request.label].ravel()
        if labels_t.dtype.kind == "f":
            labels_t = numbers(request.label, labels_t)
        changes_t[1:] = labels_t[1:] != labels_t[:-1]
    return Columns({name: numbers(name, found[name].ravel()) for name in request.names}, changes_t, np.arange(rows))


def read_columns(path: Path, request: Request) -> Columns:
    if path.suffix.lower() == ".npz":
        arrays = read_arrays(path)
        with naming(path):
            return _read_arrays(arrays, request)
    with naming(path):
        try:
            return _read_text(path, request)
        except (OSError, UnicodeError) as error:
            raise InputError(f"It cannot be read: {error}") from error
