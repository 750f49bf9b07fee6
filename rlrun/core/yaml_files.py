"""YAML files, with errors that name the place."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml
import yaml.cyaml

from rlrun.core import numbers
from rlrun.core.errors import InputError
from rlrun.core.files import DEEPEST, TOO_DEEP, read_text, write_text

_TAG = "tag:yaml.org,2002:"
_NUMBER_STARTS = list("-+.0123456789iInN")


class _Limits(NamedTuple):
    file_bytes: float
    aliased_values: int
    """How many values its aliases may stand for, in all."""


_CONFIG, _TABLES = _Limits(2**20, 10_000), _Limits(2**25, 4_000_000)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if (key.tag, key.value) in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add((key.tag, key.value))
        return super().construct_mapping(node, deep)


class _StoredLoader(_Loader):
    """YAML 1.1, in which every release has written: format 1 left text such as `inf` or `2^-7` unquoted."""


class _QuickStoredLoader(yaml.cyaml.CParser, _StoredLoader):  # type: ignore[misc,name-defined]
    """The same through libyaml, which is ten times as fast, but refuses the escapes of a path that is not UTF-8."""

    def __init__(self, text: str) -> None:
        yaml.cyaml.CParser.__init__(self, text)  # type: ignore[attr-defined]
        yaml.constructor.SafeConstructor.__init__(self)
        yaml.resolver.Resolver.__init__(self)


class _UserLoader(_Loader):
    """Numbers as on the command line: no octal, hexadecimal, base 60 or dates."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in rules if tag.removeprefix(_TAG) in ("bool", "null", "merge")]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class _TableLoader(_UserLoader):
    """Where only numbers make sense, 010 is ten, as it is in `seed=010`."""


class _Dumper(yaml.SafeDumper):
    """Quotes whatever text any of the loaders would take for something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Only double quotes keep every kind of line break and space.
        return self.represent_scalar(f"{_TAG}str", text, None if text.isprintable() else '"')


def _recognise(kind: str, pattern: str, starts: list[str], *users: Any) -> None:
    for user in users:
        user.add_implicit_resolver(kind, re.compile(f"(?:{pattern})$"), starts)


_recognise(f"{_TAG}float", r"[-+]?[\d.]*\d\.?[eE][-+]?\d+", _NUMBER_STARTS, _StoredLoader, _Dumper)
_recognise(f"{_TAG}int", numbers.INTEGER, _NUMBER_STARTS, _UserLoader, _Dumper)
_recognise(f"{_TAG}float", numbers.REAL, _NUMBER_STARTS, _UserLoader, _Dumper)
_recognise("!shorthand", numbers.SHORTHAND, _NUMBER_STARTS, _UserLoader, _Dumper)
_recognise(f"{_TAG}bool", "(?i:true|false)", list("tTfF"), _UserLoader, _Dumper)
_recognise(f"{_TAG}null", "(?i:null)", list("nN"), _UserLoader, _Dumper)
_recognise(f"{_TAG}float", r"[-+]?0[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?", _NUMBER_STARTS, _TableLoader)
_UserLoader.add_constructor("!shorthand", lambda _, node: numbers.shorthand_value(node.value))
_UserLoader.add_constructor(f"{_TAG}float", lambda _, node: float(re.sub(r"\.(?=[iInN])", "", node.value)))
_Dumper.add_representer(str, _Dumper.represent_text)


def _refuse_blowups(text: str, loader: type[_Loader], most_aliased: int) -> None:
    """From the parser's events, before anything is built or any function recurses."""
    values, aliased, deepest = 0, 0, [0]
    opened: list[tuple[str | None, int]] = []
    anchored: dict[str | None, tuple[int, int] | None] = {}
    """The values and the depth that each anchor stands for; None while it is open."""
    for event in yaml.parse(text, loader):
        problem = ""
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            deepest.append(len(opened))
            values, anchored[event.anchor] = values + 1, None
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), reached = opened.pop(), deepest.pop()
            anchored[anchor], deepest[-1] = (values - before, reached - len(opened)), max(deepest[-1], reached)
        elif isinstance(event, yaml.AliasEvent):
            found = anchored.get(event.anchor, (1, 0))
            count, depth = found or (0, 0)
            values, aliased, deepest[-1] = values + count, aliased + count, max(deepest[-1], len(opened) + depth)
            problem = f"its aliases stand for more than {most_aliased:,} values" if aliased > most_aliased else ""
            problem = problem if found else f"*{event.anchor} is used inside itself"
        else:
            values += 1
        if problem or deepest[-1] > DEEPEST:
            raise yaml.MarkedYAMLError(problem=problem or TOO_DEEP, problem_mark=event.start_mark)  # type: ignore[arg-type]


def _read(path: Path, loader: type[_Loader], limits: _Limits) -> Any:
    try:
        # YAML's scanner trips on trailing tabs.
        text = "\n".join(line.rstrip(" \t") for line in read_text(path, limits.file_bytes).split("\n"))
        loader = _QuickStoredLoader if loader is _StoredLoader and "\\u" not in text else loader
        _refuse_blowups(text, loader, limits.aliased_values)
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InputError(f"{path}{place}: {error.problem}.") from error
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error


def read_stored_yaml(path: Path) -> Any:
    return _read(path, _StoredLoader, _TABLES)


def read_config_yaml(path: Path) -> Any:
    return _read(path, _UserLoader, _CONFIG)


def read_table_yaml(path: Path) -> Any:
    return _read(path, _TableLoader, _TABLES)


def yaml_text(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)


def write_yaml(path: Path, value: Any) -> None:
    write_text(path, yaml_text(value))
