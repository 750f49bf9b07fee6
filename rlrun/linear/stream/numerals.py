"""Numbers as people write them, with a decimal point or a decimal comma."""

import re
from typing import NamedTuple

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.types import Array

BREAK = "\0"
_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}", "---.")
_OTHER = {".": ",", ",": "."}
_GAPS = "'\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
"""These part thousands under either decimal mark."""
_LEAD = r"[-+]?[1-9]\d{0,2}"
_DOUBTFUL = {mark: re.compile(rf"\0{_LEAD}[{mark}]\d{{3}}\0") for mark in _OTHER}
"""A number whose only mark may be decimal or part thousands."""
_GROUPED = {mark: re.compile(rf"(?<=\0){_LEAD}([{_OTHER[mark]}{_GAPS}]\d{{3}})+(?=[{mark}\0])") for mark in _OTHER}
_DECIMAL = {mark: re.compile(rf"\0(?!{_LEAD}[{mark}]\d{{3}}\0)[-+]?\d*[{mark}]\d+(e[-+]?\d+)?\0") for mark in _OTHER}
_TWO_MARKS = {mark: re.compile(rf"\0{_LEAD}[{_OTHER[mark]}]\d{{3}}[.,]\d") for mark in _OTHER}
_NUMBER = re.compile(rf"true|false|[-+]?[.,]?\d[\d.,{_GAPS}]*(e[-+]?\d+)?")
_TRUTHS = {"true": "1", "false": "0"}
_WHOLE = re.compile(r"\0[-+]?\d+\0")


class Written(NamedTuple):
    """A column as one text, with BREAK around each cell. That is small, and is searched at once."""

    name: str
    text: str
    line_t: Array

    def place(self, position: int) -> str:
        """Of the cell after the BREAK at `position`."""
        line = self.line_t[self.text.count(BREAK, 0, position)]
        cell = self.text[position + 1 : self.text.index(BREAK, position + 1)]
        content = f"holds {cell!r:.40}" if cell else "is empty"
        return f"Line {line}, column {self.name}, {content}"


def _plain(text: str) -> str:
    return text.translate(_SIGNS).lower()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(_plain(cell.strip())))


def _marks_shown(texts: list[str]) -> list[str]:
    """The decimal marks of those numbers that can be read in only one way."""
    return [
        mark
        for mark in _OTHER
        if any(_DECIMAL[mark].search(text) for text in texts if mark in text)
        or any(_TWO_MARKS[mark].search(text) for text in texts if _OTHER[mark] in text)
    ]


def decimal_mark(columns: list[Written], sample: str, separator: str) -> str:
    """`sample` has some cells of every column. Refuses a number like 1.050 unless the file shows what it means."""
    texts = [_plain(column.text) for column in columns]
    shown = _marks_shown(texts) or _marks_shown([_plain(sample)])
    mark = "," if separator == ";" else "."
    if len(shown) == 1:
        mark = shown[0]
    parts_thousands = any(_TWO_MARKS[mark].search(text) for text in texts if _OTHER[mark] in text)
    for column, text in zip(columns, texts, strict=True):
        doubt = None
        if _OTHER[mark] in text and not parts_thousands:
            doubt = _DOUBTFUL[_OTHER[mark]].search(text)
        # A spreadsheet writes 950 beside 1.050, where a program would write 950.000.
        if not shown and mark == "." and separator not in (",", " ") and _WHOLE.search(text):
            doubt = doubt or _DOUBTFUL[mark].search(text)
        if doubt:
            raise InputError(
                f"{column.place(doubt.start())}, whose mark may be decimal or part thousands. "
                "Say which the decimal mark is, with env.decimal=point or env.decimal=comma."
            )
    return mark


def _value(cell: str) -> float:
    try:
        return float(_TRUTHS.get(cell, cell))
    except ValueError:
        return np.nan


def values_of(column: Written, mark: str) -> Array:
    text = _plain(column.text)
    if "-" + BREAK in text:
        text = re.sub(r"\0([^\0]+)-(?=\0)", r"\0-\1", text)
    if any(gap in text for gap in _OTHER[mark] + _GAPS):
        text = _GROUPED[mark].sub(lambda whole: re.sub(r"[^-\d]", "", whole[0]), text)
    # Python would read 1_0 as ten.
    text = text.replace("_", "?").replace(_OTHER[mark], "?").replace(mark, ".")
    cells = text.split(BREAK)[1:-1]
    try:
        values_t = np.array(cells, float)
    except ValueError:
        values_t = np.array([_value(cell) for cell in cells])
    for row in np.flatnonzero(~np.isfinite(values_t)):
        written = column.text.split(BREAK, row + 2)
        place = column.place(len(BREAK.join(written[: row + 1])))
        if is_number(written[row + 1]) and _OTHER[mark] in written[row + 1]:
            raise InputError(f"{place}, but the file's decimal mark is {mark!r}. Save it with one kind of mark.")
        raise InputError(f"{place}, where a finite number should be. Mend or remove that row.")
    return values_t
