"""The two ways things go wrong, and help for wording them."""

import difflib
import importlib
import sys
from collections.abc import Collection, Iterable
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


def nearest(word: str, choices: Iterable[str]) -> list[str]:
    """The choice that `word` is likely a misspelling of, if there is one."""
    by_lower = {choice.lower(): choice for choice in choices}
    return [by_lower[near] for near in difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.65)]


def suggest(word: str, choices: Collection[str]) -> str:
    hint = "".join(f"Did you mean {near}? " for near in nearest(word, choices))
    return f"{hint}Valid: {', '.join(sorted(choices)) or 'none'}."


def missing_extra(purpose: str, extra: str) -> InputError:
    return InputError(f'{purpose} needs the "{extra}" extra. In your clone of rlrun, run: pip install ".[{extra}]"')


def import_extra(module: str, purpose: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(purpose, extra) from error
