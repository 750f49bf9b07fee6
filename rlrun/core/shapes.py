"""Asserting the shapes that arrays' names promise. docs/architecture.md lists the letters."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def shaped(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """An argument called `q_cj` must have two axes, and a letter must have one length in all arguments.

    Broadcasting would else turn a (j, 1) beside a (j,) into a loss that is wrong without a word.
    """
    names = list(inspect.signature(function).parameters)
    axes = {name: suffix[1] for name in names if (suffix := re.search(r"_([a-z]{1,3})$", name))}

    @functools.lru_cache(maxsize=256)
    def check(*shapes: tuple[int | None, ...]) -> None:
        lengths: dict[str, int] = {}
        for (name, letters), shape in zip(axes.items(), shapes, strict=True):
            # While TensorFlow traces, a length may be unknown.
            fits = len(shape) == len(letters) and all(
                length is None or lengths.setdefault(letter, length) == length
                for letter, length in zip(letters, shape, strict=True)
            )
            assert fits, f"{function.__name__}: {name} has shape {shape}, where the lengths so far are {lengths}."

    @functools.wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        given: dict[str, Any] = dict(zip(names, arguments, strict=False), **keywords)
        check(*[tuple(given[name].shape) for name in axes])
        return function(*arguments, **keywords)

    return checked
