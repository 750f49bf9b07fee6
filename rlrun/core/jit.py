"""Numba compilation, set up one way for the whole project."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, allocates: bool = True) -> Function:
    """Free of the GIL, and cached on disk where that can be written. No fast-math, so that NaN stays NaN."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", _nrt=allocates, forceinline=not allocates)(function)
    # With a read-only install and home, Numba finds no place, and each process compiles for itself.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def borrowing(function: Function) -> Function:
    """For one that makes no array. It need not count references, which would cost more than a short step does."""
    return compiled(function, allocates=False)


def warm_up() -> None:
    """Numba fills its registries when it first compiles or loads a function."""
    numba.core.registry.cpu_target.target_context.refresh()
