"""The two ways things go wrong, and help for wording them."""

import difflib
import importlib
import logging
import sysconfig
import traceback
from collections.abc import Collection, Iterable, Set
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from rlrun.core.secrets import scrubbed

Fault = TypeVar("Fault")
_LIBRARIES = ("stdlib", "purelib", "platlib")
_FRAMEWORKS = ("gymnasium", "pettingzoo", "numpy", "torch", "tensorflow", "numba", "safetensors")


class InputError(ValueError):
    """Something that the user gave is wrong. The command exits with status 2."""


class MissingValueError(InputError):
    """All that is wrong is that a required value has not been given."""


class MisfitError(InputError):
    """The agent cannot learn in this kind of env, though another may."""


class RunError(RuntimeError):
    """A run that had started cannot go on. The command exits with status 1."""


class SettingError(RunError):
    """Found only as the run went on, but resuming would meet it again: the config or the env has to change."""


LOGGER = logging.getLogger("rlrun")
# Warnings go to the present standard error, however the user's code has set up the root logger.
LOGGER.propagate = False
LOGGER.setLevel(logging.WARNING)
LOGGER.addHandler(logging.lastResort or logging.StreamHandler())


def warn(message: str) -> None:
    # `logging.config`, which envs call, disables every logger that it is not told of.
    LOGGER.disabled = False
    LOGGER.warning("warning: %s", scrubbed(message))


def explain(error: BaseException) -> str:
    """An exception in words. Ours, and the system's, need no type name."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f' ({error.filename})' if error.filename else ''}."
    return str(error) if isinstance(error, InputError | RunError) else f"{type(error).__name__}: {error}"


def explain_in_place(error: BaseException) -> str:
    """`explain`, and the last line that ran of the user's own code, or else of a package that they installed."""
    if isinstance(error, InputError | RunError | SyntaxError):
        return explain(error)
    standard, *installed = (Path(sysconfig.get_path(name)) for name in _LIBRARIES)
    own = []
    packaged = []
    for frame in traceback.extract_tb(error.__traceback__):
        path = Path(frame.filename)
        if frame.filename.startswith("<") or path.is_relative_to(Path(__file__).parent.parent):
            continue
        packages = [path.relative_to(folder).parts[0] for folder in installed if path.is_relative_to(folder)]
        if packages and packages[0] not in _FRAMEWORKS:
            packaged.append(frame)
        elif not packages and not path.is_relative_to(standard):
            own.append(frame)
    if frames := own or packaged:
        return f"{explain(error)} ({frames[-1].filename}, line {frames[-1].lineno})"
    return explain(error)


def first_of(faults: Iterable[Fault]) -> Fault | None:
    """The one to name in a message. Of a set it is the least, so that the message is the same every time."""
    return next(iter(sorted(faults, key=str) if isinstance(faults, Set) else faults), None)


def nearest(word: str, choices: Iterable[str]) -> list[str]:
    """The choice that `word` is likely a misspelling of, if there is one."""
    by_lower = {choice.lower(): choice for choice in choices}
    return [by_lower[near] for near in difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.65)]


def suggest(word: str, choices: Collection[str], prefix: str = "") -> str:
    """`prefix` is what comes before a choice in its whole key."""
    hint = "".join(
        f"Did you mean {near}? " + (f"Write {prefix}{near}. " if prefix else "") for near in nearest(word, choices)
    )
    return f"{hint}Valid: {', '.join(sorted(choices)) or 'none'}."


def missing_extra(purpose: str, extra: str) -> InputError:
    return InputError(f'{purpose} needs the "{extra}" extra. In your clone of rlrun, run: pip install ".[{extra}]"')


def import_extra(module: str, purpose: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(purpose, extra) from error
