"""YAML files, with errors that name the place."""

import math
import re
from pathlib import Path
from typing import Any

import yaml

from rlrun.core import numbers
from rlrun.core.errors import InputError
from rlrun.core.files import read_text, write_text

_TAG = "tag:yaml.org,2002:"
_NUMBER_STARTS = list("-+.0123456789iInN")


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


def _read(path: Path, loader: type[_Loader]) -> Any:
    try:
        # YAML's scanner trips on trailing tabs.
        return yaml.load(re.sub(r"[ \t]+$", "", read_text(path), flags=re.MULTILINE), loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InputError(f"{path}{place}: {error.problem}.") from error
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error


def read_stored_yaml(path: Path) -> Any:
    return _read(path, _StoredLoader)


def read_config_yaml(path: Path) -> Any:
    return _read(path, _UserLoader)


def read_table_yaml(path: Path) -> Any:
    return _read(path, _TableLoader)


def yaml_text(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)


def write_yaml(path: Path, value: Any) -> None:
    write_text(path, yaml_text(value))
