"""Nested configs, addressed by dotted keys. A part of a key may be a list's index, or a key that is not text."""

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from rlrun.core.errors import InputError, suggest
from rlrun.core.lossless import identity

Change = tuple[str, Any]
"""A key and its new value. `~key` removes the key; the value is then None, or what the key must hold."""
Route = tuple[Any, ...]
"""The keys and indices that lead to a value."""


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """For showing and comparing. Keys may hold dots, so there is no way back."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def differing_keys(*flats: Mapping[str, Any]) -> list[str]:
    """Among flattened configs. An empty mapping is not named where another has keys in it."""
    keys = dict.fromkeys(key for flat in flats for key in flat)
    parents = {key[:place] for key in keys for place, mark in enumerate(key) if mark == "."}
    return [
        key
        for key in keys
        if len({identity([flat[key]] if key in flat else []) for flat in flats}) > 1
        and not (key in parents and all(flat.get(key, {}) == {} for flat in flats))
    ]


def overlap(first: str, second: str) -> bool:
    """Whether one key is the other, or lies within it."""
    return f"{first}.".startswith(f"{second}.") or second.startswith(f"{first}.")


def texts(tree: Any, route: Route = ()) -> Iterator[tuple[Route, str]]:
    if isinstance(tree, str):
        yield route, tree
    elif isinstance(tree, dict | list):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from texts(value, (*route, key))


def with_texts(tree: Any, change: Callable[[str], str] = str) -> Any:
    """A copy, with each text value changed, and lists for tuples."""
    if isinstance(tree, dict):
        return {key: with_texts(value, change) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [with_texts(value, change) for value in tree]
    return change(tree) if isinstance(tree, str) else tree


def escaped(tree: Any) -> Any:
    """What resolves to `tree`, even where its text looks like an interpolation."""
    return with_texts(tree, lambda text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


def at(tree: Any, route: Iterable[Any]) -> Any:
    """None if it is not there."""
    try:
        for key in route:
            tree = tree[key]
    except (LookupError, TypeError):
        return None
    return tree


def put(tree: Any, route: Iterable[Any], value: Any) -> None:
    *parents, last = route
    for key in parents:
        tree = tree[key]
    tree[last] = value


def merged(old: Any, new: Any) -> Any:
    """As in Hydra, a mapping merges into a mapping, and anything else replaces."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return copy.deepcopy(new)


def _slot(node: Any, parts: list[str], depth: int) -> Any:
    """The key or index in `node` that `parts[depth]` stands for."""
    part, key, above = parts[depth], ".".join(parts), ".".join(parts[:depth])
    if isinstance(node, dict):
        alike = (known for known in node if not isinstance(known, str) and str(known).lower() == part)
        return part if part in node else next(alike, part)
    if not isinstance(node, list):
        raise InputError(f"Unknown key {key}: {above} is a single value.")
    if not (part.isdecimal() and int(part) < len(node)):
        raise InputError(f"Unknown key {key}: {above} is a list of {len(node)}, numbered from 0.")
    return int(part)


def _held(node: Any, slot: Any) -> Any:
    return node.get(slot) if isinstance(node, dict) else node[slot]


def _place(tree: dict[str, Any], key: str) -> tuple[Any, Any]:
    """The container of `key`, made if need be, and the slot in it."""
    parts, node = key.split("."), tree
    for depth in range(len(parts) - 1):
        slot = _slot(node, parts, depth)
        # As in Hydra, setting a key within an interpolation replaces it.
        if (held := _held(node, slot)) is None or (isinstance(held, str) and held.startswith("${")):
            node[slot] = {}
        node = node[slot]
    return node, _slot(node, parts, len(parts) - 1)


def select(tree: dict[str, Any], key: str) -> Any:
    """None if it is not there."""
    parts = key.split(".")
    node: Any = tree
    for depth in range(len(parts)):
        node = None if node is None else _held(node, _slot(node, parts, depth))
    return node


def _remove(tree: dict[str, Any], key: str, expected: Any) -> None:
    node, slot = _place(tree, key)
    if isinstance(node, dict) and slot not in node:
        raise InputError(f"~{key}: there is no such key to remove. {suggest(str(slot), list(map(str, node)))}")
    if expected is not None and node[slot] != expected:
        raise InputError(f"~{key}={expected}: its value is {node[slot]}.")
    del node[slot]


def updated(tree: Mapping[str, Any], changes: Mapping[str, Any] | Iterable[Change]) -> dict[str, Any]:
    """A copy of `tree` with `changes` made, in order."""
    result: dict[str, Any] = with_texts(dict(tree))
    for key, value in changes.items() if isinstance(changes, Mapping) else changes:
        if key.startswith("~"):
            _remove(result, key[1:], value)
        else:
            node, slot = _place(result, key)
            node[slot] = merged(_held(node, slot), value)
    return result
