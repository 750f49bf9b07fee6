"""Overrides as people type them, rewritten into Hydra's grammar."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rlrun.config.tree import flatten
from rlrun.core import numbers
from rlrun.core.errors import InputError
from rlrun.core.files import DEEPEST, TOO_DEEP
from rlrun.core.lossless import identity

GROUPS = ("agent", "env", "buffer", "experiment", "family", "tuned/env", "tuned/pair")
AGENT_ALIASES = {"lambda": "lmbda", **{name: name for name in ("alpha", "lmbda", "eta", "beta", "zeta")}}
ALIASES = {
    "task": "env",
    "agent.lambda": "agent.lmbda",
    **{short: f"agent.{name}" for short, name in AGENT_ALIASES.items()},
}
_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir", "out", "video", "trace")
FILE_KEYS = ("env.path", "env.map", "env.trajectory", "eval.env.map", "init_from")
_MAX_GEOMETRIC = 10_000
_LEFT_ALONE = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\$\{[^}]*\}|\\."""


@dataclass(frozen=True)
class Edit:
    """One value that the command line, or a sweep, sets or removes."""

    key: str
    """With a leading ~ if it is removed."""
    value: Any
    line: str
    """As a user would type it."""

    @property
    def leaves(self) -> list[str]:
        key = self.key.removeprefix("~")
        return list(flatten({key: self.value})) if key == self.key else [key]


@dataclass(frozen=True)
class Assignment:
    key: str
    text: str
    """The value, in Hydra's grammar."""
    prefix: str = ""
    is_group: bool = False
    given: tuple[Any, ...] | None = None
    """The value, or a sweep's values, if a file gave them: Hydra's grammar cannot spell every key."""

    @property
    def is_hydra(self) -> bool:
        return self.key.startswith(("hydra.", "hydra/"))

    @property
    def parsed(self) -> Override:
        return _parse(str(self))

    @property
    def is_sweep(self) -> bool:
        return self.parsed.is_sweep_override() if self.given is None else len(self.given) > 1

    @property
    def value(self) -> Any:
        return self.parsed.value() if self.given is None else self.given[0]

    @property
    def edit(self) -> Edit:
        return Edit(f"~{self.key}" if self.prefix == "~" else self.key, self.value, str(self))

    def choosing(self, value: Any) -> "Assignment":
        return Assignment(self.key, value_text(value), self.prefix, self.is_group, (value,))

    def __str__(self) -> str:
        return f"{self.prefix}{self.key}" + (f"={self.text}" if self.text or self.prefix != "~" else "")

    def for_hydra(self) -> str:
        """rlrun's own groups are always there to be chosen, and a value may always be added."""
        if self.is_group and self.text == "null":
            return f"~{self.key}"
        if self.is_hydra or self.prefix == "~" or (self.is_group and self.key not in GROUPS):
            return str(self)
        return f"{'' if self.is_group else '++'}{self.key}={self.text}"


@cache
def _parse(line: str) -> Override:
    return OverridesParser.create().parse_override(line)


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def plain_value(value: Any) -> Any:
    """One of the parser's values, as plain Python."""
    if isinstance(value, dict):
        return {key: plain_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain_value(item) for item in value]
    return value.text if isinstance(value, QuotedString) else value


def value_text(value: Any) -> str:
    """The reverse: text that parses to `value`, if any does."""
    if isinstance(value, list):
        return f"[{','.join(map(value_text, value))}]"
    if isinstance(value, dict):
        keys = (re.sub(r"([][(){}:=,\\ ])", r"\\\1", key) if isinstance(key, str) else value_text(key) for key in value)
        return "{" + ",".join(f"{key}:{value_text(item)}" for key, item in zip(keys, value.values(), strict=True)) + "}"
    if isinstance(value, str):
        is_word = re.fullmatch(r"[A-Za-z/][\w:/.-]*", value, re.ASCII) and _parse(f"x={value}").value() == value
        return value if is_word else quoted(value)
    return "null" if value is None else str(value).lower()


def in_words(values: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value_text(value)}" for key, value in values.items())


def can_be_typed(value: Any) -> bool:
    try:
        return identity(read_assignment(f"x={value_text(value)}").value) == identity(value)
    except InputError:
        return False


def _geomspace(key: str, text: str) -> str:
    try:
        first, last, count = map(float, text.removeprefix("geomspace(").removesuffix(")").split(","))
        if not (first > 0 and last > 0 and 1 < count <= _MAX_GEOMETRIC and count.is_integer()):
            raise ValueError
    except ValueError:
        raise InputError(
            f"{key}={text}: write geomspace(first,last,count), with positive ends "
            f"and a count from 2 to {_MAX_GEOMETRIC:,}."
        ) from None
    return ",".join(f"{value:.15g}" for value in np.geomspace(first, last, int(count)))


def _powers_between(item: str) -> str:
    if not (ends := re.fullmatch(r"\s*([1-9]\d?)\^(-?\d\d?)\.\.\1\^(-?\d\d?)\s*", item)):
        return item
    base, low, high = map(int, ends.groups())
    direction = 1 if high >= low else -1
    return ",".join(repr(base**power) for power in range(low, high + direction, direction))


def _spelled_out(key: str, text: str) -> str:
    """Without `2^-3`, `.inf`, `2^-6..2^0` and `geomspace(first,last,count)`, which Hydra's grammar lacks."""
    starts = r"[,\[({:]" if text.startswith(("[", "{")) else r"[,\[({]"
    whole_value = rf"({_LEFT_ALONE})|(^|{starts})\s*({numbers.SHORTHAND})(?=\s*(?:[],)}}:]|$))"

    def spelled(found: re.Match[str]) -> str:
        in_text = text[found.end() :].lstrip().startswith(":") and not text.startswith(("[", "{"))
        return found[0] if found[1] or in_text else f"{found[2]}{numbers.shorthand_value(found[3])}"

    text = re.sub(whole_value, spelled, text, flags=re.DOTALL)
    if re.fullmatch(r"geomspace\(.*\)", text):
        return _geomspace(key, text)
    return text if re.search("['\"]", text) else ",".join(map(_powers_between, text.split(",")))


def _as_text(key: str, text: str) -> str:
    if text == "null" or text.startswith(("'", '"')):
        return text
    is_list = key == "label" or (key in FILE_KEYS and not Path(text).expanduser().exists())
    if is_list and (chosen := re.fullmatch(r"choice\((.*)\)", text)):
        return _as_text(key, chosen[1])
    items = re.split(r",(?![^{]*\})", text) if is_list else [text]
    return ",".join(item if item == "null" or item.startswith("'") else value_text(item) for item in items)


def full_key(key: str) -> str:
    # The variables are stored with the run's own keys, so that they hold for every later command.
    return ALIASES.get(key, re.sub(r"^hydra\.job\.(?=env_set\b)", "", key))


def _is_group(key: str, text: str) -> bool:
    """As far as can be told without the user's folders. As in Hydra, a mapping is always a value."""
    return (key in GROUPS or bool({"/", "@"} & set(key))) and not key.startswith("hydra/") and not text.startswith("{")


def read_assignment(line: str) -> Assignment:
    match = re.fullmatch(r"(\+{0,2}|~)([\w./@-]+)(=?)(.*)", line, re.DOTALL)
    if match and match[3] and not match[4] and match[1] != "~" and re.search(r"(kwargs|env_set)\.", match[2]):
        return read_assignment(f"{line}''")
    if not match or not (match[3] or match[1] == "~") or not (match[4] or match[1] == "~"):
        raise InputError(f"{line!r} is not an override: write key=value, with no spaces around the =.")
    key = full_key(match[2])
    text = match[4]
    # A sampler takes any of Optuna's arguments. The sweep itself refuses options that it does not know.
    prefix = match[1] or ("++" if key.startswith("hydra.sweeper.") else "")
    brackets = re.findall(r"[][{}()]", re.sub(r"'[^']*'|\"[^\"]*\"", "", text))
    if key.count(".") + max(accumulate(1 if mark in "[{(" else -1 for mark in brackets), default=0) > DEEPEST:
        raise InputError(f"Cannot read {line[:40]}…: {TOO_DEEP}.")
    if text:
        text = _as_text(key, text) if key in (*_FOLDER_KEYS, *FILE_KEYS, "label") else _spelled_out(key, text)
    attempts = [text] if re.search(r"[][(){},'\"]", text) else [text, quoted(text)]
    for attempt in attempts:
        try:
            assignment = Assignment(key, attempt, prefix, _is_group(key, text))
            _parse(str(assignment))
            return assignment
        except HydraException as error:
            reason = str(error).partition("\nSee http")[0].strip()
    raise InputError(f"Cannot read {line}: {reason}")


def _builds_on(later: Assignment, earlier: Assignment) -> bool:
    """A value's removal stays, as does a mapping that another merges into."""
    if earlier.is_group or later.is_group:
        return earlier.is_group != later.is_group
    if "~" in (earlier.prefix, later.prefix):
        return not earlier.is_sweep
    return earlier.text.startswith("{") and later.text.startswith("{") and not (earlier.is_sweep and later.is_sweep)


def read_assignments(lines: Iterable[str]) -> list[Assignment]:
    """In order. A key that is given twice keeps its last value."""
    kept: list[Assignment] = []
    for later in map(read_assignment, lines):
        kept = [*(earlier for earlier in kept if earlier.key != later.key or _builds_on(later, earlier)), later]
    return kept


def _param(name: str, value: Any) -> Assignment:
    """Text is read as on the command line. A list is an axis."""
    if name.startswith("~") and value is None:
        return read_assignment(name)
    if isinstance(value, str):
        return read_assignment(f"{name}={value}")
    if value == []:
        raise InputError(f"hydra.sweeper.params.{name} holds no values.")
    values: list[Any] = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) and (item.startswith(("[", "{")) or _powers_between(item) != item):
            values += read_assignment(f"x=[{_spelled_out(name, item)}]").value
        else:
            values.append(item)
    named = read_assignment(f"{name}={'{}' if isinstance(values[0], dict) else 0}")
    return Assignment(named.key, ",".join(map(value_text, values)), named.prefix, named.is_group, tuple(values))


def with_params(params: Mapping[Any, Any], typed: list[Assignment]) -> list[Assignment]:
    """A file's `hydra.sweeper.params`, and the command line, which wins. An axis keeps its place in the file."""
    from_file = [_param(str(name), value) for name, value in params.items()]
    axes = {item.key: item for item in typed if item.is_sweep}
    replaced = {item.key for item in typed if item.prefix != "~" or item.is_group}
    listed = [axes.pop(item.key, item) for item in from_file if item.key in axes or item.key not in replaced]
    return listed + [item for item in typed if item not in listed]


def refuse_sweeps(assignments: Iterable[Assignment], advice: str) -> None:
    for assignment in assignments:
        if assignment.is_sweep:
            shown = assignment.text if len(assignment.text) < 60 else assignment.text[:56] + "..."
            raise InputError(f"{assignment.key}={shown} names several values. {advice}")


def as_edits(assignments: list[Assignment], command: str) -> list[Edit]:
    """Overrides for a config that is already composed."""
    refuse_sweeps(assignments, f"`rlrun {command}` takes one.")
    for assignment in assignments:
        if assignment.is_group or assignment.is_hydra:
            raise InputError(f"{assignment.key} cannot change in `rlrun {command}`: the run has made that choice.")
    return [assignment.edit for assignment in assignments]


def refuse_unused_settings(hydra: Mapping[str, Any], typed: Sequence[Assignment], mode: str) -> None:
    """Each of Hydra's own settings is applied or refused: none is passed over in silence."""
    if hydra["job"]["chdir"] or hydra["callbacks"] or hydra["output_subdir"]:
        raise InputError(
            "rlrun lays out its own folders, so hydra.job.chdir, hydra.callbacks and hydra.output_subdir cannot be set."
        )
    for key in (item.key for item in typed):
        if mode == "sweep" and key == "hydra.run.dir":
            raise InputError("A sweep's folder is hydra.sweep.dir, not hydra.run.dir.")
        if mode == "run" and key.startswith(("hydra.sweep", "hydra/sweeper", "hydra.launcher", "hydra/launcher")):
            raise InputError(f"{key} is for sweeps: add -m. One run's folder is hydra.run.dir.")
