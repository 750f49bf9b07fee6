"""Named columns from a CSV as people save it, or from an .npz."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.core.errors import InputError, first_of, suggest
from rlrun.core.machine import require_memory
from rlrun.core.types import Array
from rlrun.families.prediction.tasks.checks import numbers
from rlrun.families.prediction.tasks.files import naming, read_npz

HEADER_ROWS, LONGEST_ROW = 200, 2**20
_SEPARATORS, _CELLS_AT_ONCE = ";,\t| ", 2**20
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


@dataclass(frozen=True)
class Columns:
    numbers: dict[str, Array]
    changes_t: Array
    """True where the label differs from that of the row before."""
    row_t: Array
    """The number of each row, as a spreadsheet or an array counts it."""


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _place_of(name: str, header: Sequence[str]) -> int:
    exact = [place for place, cell in enumerate(header) if cell.strip() == name]
    places = exact or [place for place, cell in enumerate(header) if _folded(cell) == _folded(name)]
    if not places:
        raise InputError(f"There is no column {name}. {suggest(name, [cell.strip() for cell in header[:50]])}")
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are called {name}. Give each a name of its own.")
    return places[0]


def _header(lines: list[str], wanted: set[str]) -> tuple[int, str, list[str]]:
    """The first row that has the most of the wanted names: its number, its separator and its cells."""
    rows = [
        (number, separator, cells)
        for separator in _SEPARATORS
        for number, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    ]
    folded = set(map(_folded, wanted))
    # A title may hold the names as words, so spaces come last.
    return max(rows, key=lambda row: (len(folded & set(map(_folded, row[2]))), row[1] != " ", len(row[2]), -row[0]))


class _Numbers:
    """Reads cells with a decimal point or a decimal comma, and refuses a file in which that is not clear."""

    def __init__(self, decimal: str | None, separator: str) -> None:
        self._mark, self._is_stated = {"point": ".", "comma": ",", None: ""}[decimal], decimal is not None
        # A file with semicolons has them because its commas are decimal.
        self._commas_are_clear, self._doubt = self._is_stated or separator == ";", ""

    def read(self, name: str, cells: list[str], row_t: Array) -> Array:
        def place(is_wrong: Any) -> str:
            at = next(at for at, cell in enumerate(cells) if is_wrong(cell))
            return f"Row {row_t[at]}, column {name}, " + (
                f"holds {cells[at]!r:.40}" if cells[at].strip() else "is empty"
            )

        text = "\0".join(cells)
        try:
            values_t = np.array(text.replace(",", ".").split("\0"), float)
        except ValueError:
            values_t = np.array(np.nan)
        if "_" in text or not np.isfinite(values_t).all():
            raise InputError(f"{place(_is_no_number)}, where a finite number should be. Mend or remove that row.")
        for mark in (mark for mark in ".," if mark in text):
            if (self._mark or mark) != mark:
                raise InputError(
                    f"{place(lambda cell: mark in cell)}, but the file's decimal mark is {self._mark!r}. "  # noqa: B023
                    "Save it with one kind of decimal mark, and nothing between thousands."
                )
            self._mark = mark
        if "," in text and not self._commas_are_clear:
            self._commas_are_clear = not all(_THOUSANDS.fullmatch(cell) for cell in cells if "," in cell)
            self._doubt = self._doubt or place(lambda cell: "," in cell)
        return values_t

    def refuse_doubt(self) -> None:
        if self._doubt and not self._commas_are_clear:
            raise InputError(
                f"{self._doubt}, whose comma may be decimal or part thousands. If it is decimal, set env.decimal=comma."
            )


def _is_no_number(cell: str) -> bool:
    try:
        return "_" in cell or not np.isfinite(float(cell.replace(",", ".")))
    except ValueError:
        return True


def _filled_rows(file: Any, first: int, separator: str, width: int) -> Iterator[tuple[Array, Array]]:
    """Cells and their rows' numbers, from below the header and without the empty rows."""
    import pandas as pd

    # A spare column catches cells beyond the header's, which pandas would otherwise drop or shift.
    for chunk in pd.read_csv(
        file,
        sep=separator,
        names=range(width + 1),
        index_col=False,
        skiprows=first,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        chunksize=_CELLS_AT_ONCE // (width + 1) + 1,
    ):
        cells_tc, row_t = chunk.to_numpy(), chunk.index.to_numpy() + first + 1
        is_filled_t = (cells_tc[:, 0] != "") & (row_t > first + 1)
        doubtful = np.flatnonzero(cells_tc[:, 0] == "")
        is_filled_t[doubtful] = (cells_tc[doubtful] != "").any(axis=1) & (row_t[doubtful] > first + 1)
        if (row := first_of(row_t[cells_tc[:, width] != ""])) is not None:
            raise InputError(f"Row {row} has more cells than the header's {width}. Is {separator!r} also in a value?")
        if is_filled_t.any():
            yield cells_tc[is_filled_t], row_t[is_filled_t]


def _read_text(path: Path, names: Sequence[str], label: str | None, decimal: str | None) -> Columns:
    wanted = [*names, *([label] if label else [])]
    # What is not UTF-8 stays visible, and does no harm in a title or an unused column.
    with path.open(encoding="utf-8-sig", errors="backslashreplace") as file:
        lines = list(islice(iter(lambda: file.readline(LONGEST_ROW), ""), HEADER_ROWS))
        if not "".join(lines).strip() or any("\0" in line or len(line) == LONGEST_ROW for line in lines):
            raise InputError("It is empty, or is not rows of UTF-8 text. Save it as CSV in UTF-8.")
        first, separator, header = _header(lines, set(wanted))
        places = {name: _place_of(name, header) for name in wanted}
        file.seek(0)
        reader, parts = _Numbers(decimal, separator if len(header) > 1 else ""), list[list[Array]]()
        for cells_tc, row_t in _filled_rows(file, first, separator, len(header)):
            parts.append([row_t, *(reader.read(name, cells_tc[:, places[name]].tolist(), row_t) for name in names)])
            parts[-1] += [cells_tc[:, places[label]].copy()] if label else []
            require_memory(32 * len(wanted) * row_t[-1], "The log", "Use fewer rows or columns.")
    if not parts:
        raise InputError("It has no rows below its header.")
    for cell in filter(_SUMMARY.fullmatch, map(str.strip, cells_tc[-1])):
        if len(cells_tc) < 2 or cell not in cells_tc[-2]:
            raise InputError(f"Row {row_t[-1]} says {cell!r}, so it seems to sum up the others. Remove it.")
    reader.refuse_doubt()
    row_t, *columns = map(np.concatenate, zip(*parts, strict=True))
    labels_t = np.array([cell.strip() for cell in columns.pop()], object) if label else np.zeros(len(row_t))
    if (row := first_of(row_t[labels_t == ""])) is not None:
        raise InputError(f"Row {row}, column {label}, is empty. Every row needs its episode.")
    return Columns(dict(zip(names, columns, strict=True)), _changes(labels_t), row_t)


def _changes(labels_t: Array) -> Array:
    return np.asarray(np.r_[False, labels_t[1:] != labels_t[:-1]])


def _read_arrays(arrays: dict[str, Array], names: Sequence[str], label: str | None) -> Columns:
    keys = list(arrays)
    found = {name: arrays[keys[_place_of(name, keys)]] for name in [*names, *([label] if label else [])]}
    rows = max(1, len(np.atleast_1d(found[names[0]])))
    for name, values in found.items():
        if values.shape not in ((rows,), (rows, 1)):
            raise InputError(
                f"{name} has shape {values.shape}; each column should have one value for each of {rows} rows."
            )
    labels_t = found[label].ravel() if label else np.zeros(rows)
    labels_t = numbers(str(label), labels_t) if labels_t.dtype.kind == "f" else labels_t
    return Columns({name: numbers(name, found[name].ravel()) for name in names}, _changes(labels_t), np.arange(rows))


def read_columns(path: Path, names: Sequence[str], label: str | None, decimal: str | None) -> Columns:
    """`names` are columns of numbers. `label` is one of anything, which is only compared from row to row."""
    arrays = read_npz(path) if path.suffix.lower() == ".npz" else None
    with naming(path):
        try:
            return _read_text(path, names, label, decimal) if arrays is None else _read_arrays(arrays, names, label)
        except InputError:
            raise
        except (OSError, ValueError, csv.Error) as error:
            raise InputError(f"It cannot be read: {str(error).strip()}") from error
