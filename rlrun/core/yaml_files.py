"""YAML files, with errors that name the place."""

import re
from pathlib import Path
from typing import Any

import yaml

from rlrun.core.errors import InputError
from rlrun.core.files import read_text, write_text

# YAML 1.1 reads 1e-3 as text; Hydra and people read it as a number.
_EXPONENT = ("tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]*\d\.?[eE][-+]?\d+$"), list("-+.0123456789"))


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    pass


yaml.add_implicit_resolver(*_EXPONENT, Loader=_Loader, Dumper=_Dumper)


def read_yaml(path: Path) -> Any:
    try:
        # YAML's scanner trips on trailing tabs.
        return yaml.load(re.sub(r"[ \t]+$", "", read_text(path), flags=re.MULTILINE), _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InputError(f"{path}{place}: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {error}") from error


def write_yaml(path: Path, value: Any) -> None:
    write_text(path, yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True))
