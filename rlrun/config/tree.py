"""Nested configs, addressed by dotted keys."""

import copy
from collections.abc import Mapping
from typing import Any

from rlrun.core.errors import InputError


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def updated(tree: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `tree` with `changes` set. As in Hydra, a mapping merges into a mapping."""
    result = copy.deepcopy(dict(tree))
    for key, value in flatten(changes).items():
        *parents, leaf = key.split(".")
        node = result
        for depth, parent in enumerate(parents, 1):
            node = node.setdefault(parent, {})
            if not isinstance(node, dict):
                raise InputError(f"Unknown key {key}: {'.'.join(parents[:depth])} is a single value.")
        node[leaf] = value
    return result
