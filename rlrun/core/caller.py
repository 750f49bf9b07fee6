"""Who asked for this work: a command line, and perhaps a script or a notebook, which hands down what it alone knows."""

import json
import os
import pickle
import sys
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

VARIABLE = "RLRUN_CALLER"
"""Names a folder, which exists while the caller waits."""
FACTS, DEFINITIONS, OUTCOME = "facts.json", "definitions.pickle", "outcome.json"
COMMAND: ContextVar[str] = ContextVar("command", default="")
"""The command line that is being carried out."""


def _file(name: str) -> Path | None:
    folder = os.environ.get(VARIABLE)
    return Path(folder, name) if folder and Path(folder, name).is_file() else None


def caller() -> dict[str, Any]:
    """The `function` that was called, and the `folders` on the caller's own import path. Empty on the command line."""
    path = _file(FACTS)
    return dict(json.loads(path.read_text())) if path else {}


def tell_caller(**outcome: str) -> None:
    """The `folder` that holds the results, or the `error` that ended the command."""
    if facts := _file(FACTS):
        path = facts.with_name(OUTCOME)
        # The error may be that the disk is full.
        with suppress(OSError):
            path.write_text(json.dumps(told_to_caller(facts.parent) | outcome))


def told_to_caller(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / OUTCOME).read_text()))
    return {}


@cache
def adopt_definitions() -> None:
    """The classes, functions and registered envs that exist only in the caller."""
    if path := _file(DEFINITIONS):
        in_main, specs = pickle.loads(path.read_bytes())
        vars(sys.modules["__main__"]).update(in_main)
        if specs:
            import gymnasium

            gymnasium.registry.update(specs)
