"""The two ways things go wrong, and help for wording them."""

import difflib
import importlib
import sys
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """Something that the user gave is wrong. The command exits with status 2."""


class RunError(RuntimeError):
    """A run that had started cannot go on. The command exits with status 1."""


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)


def explain(error: BaseException) -> str:
    """An exception in words. Ours, and the system's, need no type name."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f' ({error.filename})' if error.filename else ''}."
    return str(error) if isinstance(error, InputError | RunError) else f"{type(error).__name__}: {error}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """The nearest of `choices`, if one is near, and then all of them."""
    by_lower = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.65)
    hint = f"Did you mean {by_lower[near[0]]}? " if near else ""
    return f"{hint}Valid: {', '.join(sorted(by_lower.values())) or 'none'}."


def missing_extra(purpose: str, extra: str) -> InputError:
    return InputError(
        f'{purpose} needs the "{extra}" extra. In your clone of rlrun, run: pip install ".[{extra}]"'
    )


def import_extra(module: str, purpose: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(purpose, extra) from error
