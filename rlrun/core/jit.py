"""Numba compilation, set up one way for the whole project."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Cached on disk and free of the GIL. No fast-math, so that NaN stays NaN."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def warm_up() -> None:
    """Numba fills its registries when it first compiles or loads a function."""
    numba.core.registry.cpu_target.target_context.refresh()
