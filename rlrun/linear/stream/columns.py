"""Named columns of numbers, from a table as people save it or from an .npz."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from rlrun.core.errors import InputError
from rlrun.core.machine import require_memory
from rlrun.core.types import Array
from rlrun.linear.stream.table import Table, places_of
from rlrun.linear.tasks.checks import numbers
from rlrun.linear.tasks.files import naming, read_arrays

_OTHER = {".": ",", ",": "."}
_GAPS = "'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
"""These part thousands under either decimal mark."""
_WRITTEN = {
    mark: re.compile(rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d?\d?([{other}{_GAPS}]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, other in _OTHER.items()
}
"""A number, under each decimal mark. 1.050 is one under both."""
_TRUTHS = {"true": "1", "false": "0"}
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
        return list(dict.fromkeys([*self.names, self.label or self.names[0]]))


class Columns(NamedTuple):
    numbers: dict[str, Array]
    label_t: Array
    row_t: Array
    """Each row's line in a text, or its index in an array."""


def _plain(cell: str) -> str:
    cell = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
    return _TRUTHS.get(cell, cell)


def _value(cell: str, mark: str) -> float:
    """NaN if it is no number under this decimal mark."""
    found = _WRITTEN[mark].fullmatch(cell)
    if not found:
        return np.nan
    if found[2]:
        cell = re.sub(f"[{_OTHER[mark]}{_GAPS}]", "", cell)
    return float(cell.replace(mark, "."))


def _marks_shown(cells: Iterable[str]) -> Iterator[str]:
    """The decimal mark of each number that can be read in only one way."""
    for cell in map(_plain, cells):
        marks = [mark for mark, written in _WRITTEN.items() if written.fullmatch(cell)]
        if len(marks) == 1:
            yield marks[0]


def _refuse(column: pd.Series, is_wrong: pd.Series, reason: str) -> None:
    if is_wrong.any():
        line = is_wrong.idxmax()
        content = f"holds {column[line]!r:.40}" if column[line] else "is empty"
        raise InputError(f"Line {line}, column {column.name}, {content}, {reason}.")


def _decimal_mark(cells: pd.DataFrame, table: Table) -> str:
    """Refuses a number like 1.050, unless the file shows what it means."""
    columns = [column.drop_duplicates() for _, column in cells.items()]
    shown = set(islice(_marks_shown(chain(*columns)), 1))
    shown = shown or set(_marks_shown(cell for row in table.sample for cell in row.cells))
    usual = "," if table.separator == ";" and table.width > 1 else "."
    mark = min(shown) if len(shown) == 1 else usual
    is_a_guess = not shown and mark == "." and (table.separator not in ", " or table.width == 1)
    for column in columns:
        # A spreadsheet writes 950 beside 1.050, where a program would write 950.000.
        doubted = ".," if is_a_guess and column.str.fullmatch(r"\W*\d+\s*").any() else _OTHER[mark]
        is_doubtful = column.str.fullmatch(rf"[^\w.,]*[1-9]\d?\d?[{doubted}]\d{{3}}\s*")
        if is_doubtful.any() and any(other.str.contains(r"[.,]\d{3}[.,]").any() for other in columns):
            # 1.234,5 shows that the file parts thousands.
            break
        cure = "Say which the decimal mark is, with env.decimal=point or env.decimal=comma"
        _refuse(column, is_doubtful, f"whose mark may be decimal or part thousands. {cure}")
    return mark


def _refuse_totals(line: int, before: list[str], last: list[str], values: list[Array]) -> None:
    words = [cell.strip() for cell in last if cell not in before and not any(map(str.isdigit, cell))]
    for word in filter(_SUMMARY.fullmatch, words):
        raise InputError(f"Line {line} says {word!r}, so it seems to sum up the others. Remove it.")
    # In any language, such a row has a word of its own, or a gap, beside a number that dwarfs the rest.
    for value_t in values:
        is_sum = len(value_t) > 4 and np.isclose(value_t[-1], value_t[:-1].sum(), rtol=1e-6, atol=0)
        if words and is_sum and abs(value_t[-1]) > 2 * np.abs(value_t[:-1]).max():
            raise InputError(f"Line {line} holds {value_t[-1]:g}, the sum of the rows above. Remove it.")


def _read_text(path: Path, request: Request) -> Columns:
    require_memory(16 * path.stat().st_size, "The log", "Use fewer rows or columns, or an .npz.")
    # A byte-order mark decides, and else the first of these that fits every byte.
    text = UnicodeDammit(path.read_bytes() or b" ", user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if "\0" in text:
        line = text.partition("\0")[0].count("\n") + 1
        raise InputError(f"Line {line} is not text. Save the log as CSV.")
    table = Table(text, request.wanted)
    places = places_of(request.wanted, table.names)
    lines = []
    kept: list[str] = []
    # Readings repeat, and then take their memory once.
    distinct: dict[str, str] = {}
    ending: list[list[str]] = [[], []]
    for line, row in table.rows(request.uneven_rows):
        lines.append(line)
        kept += [distinct.setdefault(row[place], row[place]) for place in places]
        ending = [ending[1], row]
    cells = pd.DataFrame(np.array(kept, object).reshape(len(lines), -1), lines, request.wanted, dtype=object)
    if table.width == 1 and len(set(np.diff(lines))) > 1:
        line = lines[np.diff(lines).argmax()] + 1
        raise InputError(f"Line {line} has no value, and in a lone column that may be a gap. Mend or remove it.")

    mark = {"point": ".", "comma": ","}.get(request.decimal or "") or _decimal_mark(cells[list(request.names)], table)
    values = {}
    for name in request.names:
        column = cells[name]
        read = column.map({cell: _value(_plain(cell), mark) for cell in column.unique()})
        _refuse(column, ~np.isfinite(read), f"where a finite number should be, with {mark!r} as its decimal mark")
        values[name] = read.to_numpy(copy=True)
    _refuse_totals(lines[-1], ending[0], ending[1], list(values.values()))
    label_t = np.zeros(len(lines))
    if request.label:
        labels = cells[request.label].str.strip()
        _refuse(labels, labels == "", "but every row needs its episode")
        label_t = pd.factorize(labels)[0]
    return Columns(values, label_t, np.array(lines))


def _read_npz(arrays: dict[str, Array], request: Request) -> Columns:
    stored = list(arrays.values())
    found = {}
    for name, place in zip(request.wanted, places_of(request.wanted, list(arrays)), strict=True):
        found[name] = stored[place].ravel()
        rows = max(1, len(found[request.names[0]]))
        if stored[place].shape not in ((rows,), (rows, 1)):
            raise InputError(f"{name} has shape {stored[place].shape}; each column should be ({rows},).")
    label_t = found[request.label] if request.label else np.zeros(rows)
    if label_t.dtype.kind == "f":
        label_t = numbers(str(request.label), label_t)
    return Columns({name: numbers(name, found[name]) for name in request.names}, label_t, np.arange(rows))


def read_columns(path: Path, request: Request) -> Columns:
    if path.suffix.lower() == ".npz":
        arrays = read_arrays(path)
        with naming(path):
            return _read_npz(arrays, request)
    with naming(path):
        try:
            return _read_text(path, request)
        except OSError as error:
            raise InputError(f"It cannot be read: {error.strerror}.") from error
