"""The two ways things go wrong, and help for wording them."""

import difflib
import importlib
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Collection, Iterable, Iterator, Set
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import IO, TypeVar

from rlrun.core.secrets import scrubbed

Fault = TypeVar("Fault")
_LIBRARIES = ("stdlib", "purelib", "platlib")
_FRAMEWORKS = ("gymnasium", "pettingzoo", "numpy", "torch", "tensorflow", "numba", "safetensors")


class InputError(ValueError):
    """Something that the user gave is wrong. The command exits with status 2."""


class MissingValueError(InputError):
    """All that is wrong is that a required value has not been given."""


class RunError(RuntimeError):
    """A run that had started cannot go on. The command exits with status 1."""


class SettingError(RunError):
    """Found only as the run went on, but resuming would meet it again: the config or the env has to change."""


_is_once: ContextVar[bool] = ContextVar("is_once", default=False)
WARNED: set[str] = set()
"""What has been said within `each_warning_once`."""


def warn(message: str, log: IO[str] | None = None) -> None:
    """To the user, unless it is for a job's `log`."""
    message = scrubbed(message)
    if _is_once.get() and not log:
        if message in WARNED:
            return
        WARNED.add(message)
    print(f"warning: {message}", file=log or sys.stderr, flush=True)


def _show_python_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    warn(f"{category.__name__}: {message}")


@contextmanager
def each_warning_once(after_checks: bool = False) -> Iterator[None]:
    """Python's warnings too. A block within another goes on with its memory, as does one `after_checks`."""
    if not (after_checks or _is_once.get()):
        WARNED.clear()
    token = _is_once.set(True)
    show = warnings.showwarning
    warnings.showwarning = _show_python_warning
    try:
        yield
    finally:
        warnings.showwarning = show
        _is_once.reset(token)
        if after_checks:
            WARNED.clear()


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
    own, packaged = [], []
    for frame in traceback.extract_tb(error.__traceback__):
        path = Path(frame.filename)
        if not (frame.filename.startswith("<") or path.is_relative_to(Path(__file__).parent.parent)):
            packages = [path.relative_to(folder).parts[0] for folder in installed if path.is_relative_to(folder)]
            packaged += [frame] if packages and packages[0] not in _FRAMEWORKS else []
            own += [] if packages or path.is_relative_to(standard) else [frame]
    return explain(error) + "".join(f" ({frame.filename}, line {frame.lineno})" for frame in (own or packaged)[-1:])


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
