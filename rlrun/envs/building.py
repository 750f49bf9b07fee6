"""Building users' envs and wrappers from their names."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rlrun.core.errors import InputError, explain_in_place
from rlrun.core.imports import import_object

_DIRECTIONS = ("_target_", "_args_", "_partial_", "_recursive_", "_convert_")


@contextmanager
def blaming(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what}. {explain_in_place(error)}") from error


@contextmanager
def closed_if_refused(env: Any) -> Iterator[None]:
    try:
        yield
    except InputError:
        env.close()
        raise


def takes(function: Callable[..., Any], name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())


def _call(node: Mapping[str, Any], key: str, *first: Any) -> Any:
    target = import_object(str(node["_target_"]), key)
    given = {name: value for name, value in node.items() if name == "_args_" or name not in _DIRECTIONS}
    keywords = instantiated(given, key) if node.get("_recursive_", True) else copy.deepcopy(given)
    call = functools.partial(target, *first, *keywords.pop("_args_", ()), **keywords)
    with blaming(f"{key}: {node['_target_']} cannot be built"):
        return call if node.get("_partial_") else call()


def instantiated(node: Any, key: str) -> Any:
    """A copy, in which each mapping with a `_target_` is what that gives, as in Hydra.

    Hydra's own would resolve "${...}" in values a second time, and does not take `module:name`.
    """
    if isinstance(node, list):
        return [instantiated(item, f"{key}.{place}") for place, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    if "_target_" in node:
        return _call(node, key)
    return {name: instantiated(value, f"{key}.{name}") for name, value in node.items()}


def wrapped(env: Any, wrappers: Sequence[str | Mapping[str, Any]], prepare: Callable[[Any], None] | None = None) -> Any:
    """`prepare` gets what each wrapper gives, before the next is applied."""
    for place, wrapper in enumerate(wrappers):
        node = {"_target_": wrapper} if isinstance(wrapper, str) else wrapper
        key = f"env.wrappers.{place}"
        with closed_if_refused(env):
            env = _call({**node, "_partial_": False}, key, env)
            if not all(callable(getattr(env, name, None)) for name in ("reset", "step")):
                raise InputError(f"{key}: {node['_target_']} should give an env, not {env!r}.")
            if prepare:
                prepare(env)
    return env
