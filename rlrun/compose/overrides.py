"""Overrides as people type them, rewritten into Hydra's grammar."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rlrun.core.errors import InputError

GROUPS = ("agent", "env", "buffer", "experiment", "family", "tuned/env", "tuned/pair")
ALIASES = {
    "task": "env",
    "lambda": "agent.lmbda",
    "agent.lambda": "agent.lmbda",
    **{name: f"agent.{name}" for name in ("alpha", "lmbda", "eta", "beta", "zeta")},
}
_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "out", "video", "trace")
FILE_KEYS = ("env.path", "env.map", "env.trajectory", "init_from")
_MAX_GEOMETRIC = 10_000


@dataclass(frozen=True)
class Assignment:
    key: str
    text: str
    """The value, in Hydra's grammar."""
    prefix: str = ""

    @property
    def is_group(self) -> bool:
        return self.key in GROUPS

    @property
    def is_hydra(self) -> bool:
        return self.key.startswith(("hydra.", "hydra/"))

    @property
    def parsed(self) -> Override:
        return _parse(str(self))

    def __str__(self) -> str:
        return f"{self.prefix}{self.key}" + (f"={self.text}" if self.text or self.prefix != "~" else "")

    def for_hydra(self) -> str:
        """Values are added if new, so that the schemas, which know what was meant, judge unknown keys."""
        if self.is_group and self.text == "null":
            return f"~{self.key}"
        if self.is_hydra or self.prefix == "~":
            return str(self)
        return f"{'' if self.is_group else '++'}{self.key}={self.text}"


@cache
def _parse(line: str) -> Override:
    return OverridesParser.create().parse_override(line)


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def plain_value(value: Any) -> Any:
    """One of the parser's values, as plain Python."""
    return Override._convert_value(value)


def value_text(value: Any) -> str:
    """The reverse: text that parses to `value`."""
    if isinstance(value, list):
        return f"[{','.join(map(value_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{value_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        is_word = re.fullmatch(r"[A-Za-z][\w:/.-]*", value, re.ASCII) and _parse(f"x={value}").value() == value
        return value if is_word else quoted(value)
    return "null" if value is None else str(value).lower()


def _geometric(key: str, text: str) -> str:
    """Spell out `2^-6..2^0`, `2^-3` and `geomspace(first, last, count)`."""
    if ranged := re.fullmatch(r"geomspace\((.*)\)", text):
        try:
            first, last, count = map(float, ranged[1].split(","))
            if not (first > 0 and last > 0 and 1 < count <= _MAX_GEOMETRIC and count.is_integer()):
                raise ValueError
        except ValueError:
            raise InputError(
                f"{key}={text}: write geomspace(first,last,count), with positive ends "
                f"and a count from 2 to {_MAX_GEOMETRIC:,}."
            ) from None
        return ",".join(f"{value:.15g}" for value in np.geomspace(first, last, int(count)))
    items = []
    for item in text.split(","):
        if powers := re.fullmatch(r"(\d)(\d?)\^(-?\d\d?)(?:\.\.\1\2\^(-?\d\d?))?", item):
            base, low, high = int(powers[1] + powers[2]), int(powers[3]), int(powers[4] or powers[3])
            direction = 1 if high >= low else -1
            items += [repr(base**power) for power in range(low, high + direction, direction)] if base else [item]
        else:
            items.append(item)
    return ",".join(items)


def _as_paths(key: str, text: str) -> str:
    if text == "null" or text.startswith(("'", '"')):
        return text
    is_list = key in FILE_KEYS and not Path(text).expanduser().exists()
    return ",".join(map(quoted, text.split(",") if is_list else [text]))


def read_assignment(line: str) -> Assignment:
    match = re.fullmatch(r"(\+{0,2}|~)([\w./@-]+)(=?)(.*)", line, re.DOTALL)
    if not match or not (match[3] or match[1] == "~") or not (match[4] or match[1] == "~"):
        raise InputError(f"{line!r} is not an override: write key=value, with no spaces around the =.")
    prefix, key, text = match[1], ALIASES.get(match[2], match[2]), match[4]
    text = _as_paths(key, text) if key in _FOLDER_KEYS + FILE_KEYS else _geometric(key, text)
    attempts = [text] if re.search(r"[][(){},'\"]", text) else [text, quoted(text)]
    for attempt in attempts:
        try:
            assignment = Assignment(key, attempt, prefix)
            _parse(str(assignment))
            return assignment
        except HydraException as error:
            reason = str(error).partition("\nSee http")[0].strip()
    raise InputError(f"Cannot read {line}: {reason}")


def read_assignments(lines: Iterable[str]) -> list[Assignment]:
    """A key that is given twice keeps its last value."""
    return list({assignment.key: assignment for assignment in map(read_assignment, lines)}.values())


def refuse_sweeps(assignments: Iterable[Assignment], advice: str) -> None:
    for assignment in assignments:
        if assignment.parsed.is_sweep_override():
            shown = assignment.text if len(assignment.text) < 60 else assignment.text[:56] + "..."
            raise InputError(f"{assignment.key}={shown} names several values. {advice}")


def as_changes(assignments: list[Assignment], command: str) -> dict[str, Any]:
    """Overrides for a config that is already composed."""
    refuse_sweeps(assignments, f"`rlrun {command}` takes one.")
    for assignment in assignments:
        if assignment.is_group or assignment.is_hydra or assignment.prefix == "~":
            raise InputError(f"{assignment.key} cannot change in `rlrun {command}`: the run has made that choice.")
    return {assignment.key: assignment.parsed.value() for assignment in assignments}
