"""Turning tables into a task, or refusing them by naming the entry that is wrong."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlrun.core.errors import InputError, suggest
from rlrun.core.types import Array
from rlrun.families.prediction.tasks.task import Task

REQUIRED = ("transitions", "rewards", "discount", "features", "behavior", "target", "start")
OPTIONAL = ("initial_weights",)
_TOLERANCE = 1e-6


def _entry(name: str, index: Any) -> str:
    return name + "".join(f"[{place}]" for place in index)


def _first_flaw(name: str, value: Any) -> str | None:
    """Why nested lists are not a table of numbers."""
    if not isinstance(value, list):
        return None if type(value) in (int, float) else f"{name} is {value!r}, not a number"
    for place, item in enumerate(value):
        if flaw := _first_flaw(f"{name}[{place}]", item):
            return flaw
        if np.shape(item) != np.shape(value[0]):
            return f"{name}[{place}] has shape {np.shape(item)}, but {name}[0] has {np.shape(value[0])}"
    return None


def numbers(name: str, value: Any) -> Array:
    try:
        table = np.asarray(value)
        if table.dtype.kind not in "biuf":
            raise ValueError
    except ValueError:
        raise InputError(f"{_first_flaw(name, value) or f'{name} does not hold numbers'}.") from None
    _refuse_where(name, table, ~np.isfinite(table), "not a finite number")
    return table.astype(np.float64)


def _refuse_where(name: str, table: Array, wrong: Array, reason: str, verb: str = "is") -> None:
    if wrong.any():
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(f"{_entry(name, index)} {verb} {table[index]:.9g}, {reason}.")


def _probabilities(name: str, table: Array, allow_zeros: bool = False) -> Array:
    _refuse_where(name, table, table < 0, "but a probability cannot be negative")
    sums = table.sum(axis=-1)
    wrong = (np.abs(sums - 1) > _TOLERANCE) & ((sums != 0) | (not allow_zeros))
    _refuse_where(name, np.asarray(sums), np.asarray(wrong), "not 1", "sums to")
    return np.asarray(table / np.where(sums == 0, 1, sums)[..., None])


def build_task(given: Mapping[str, Any], **extras: Any) -> Task:
    for name in given:
        if name not in REQUIRED + OPTIONAL:
            raise InputError(f"Unknown table {name}. {suggest(str(name), REQUIRED + OPTIONAL)}")
    if missing := [name for name in REQUIRED if name not in given]:
        raise InputError(f"These tables are missing: {', '.join(missing)}.")
    tables = {name: numbers(name, value) for name, value in given.items()}
    saz = tables["transitions"].shape
    if len(saz) != 3 or saz[0] != saz[2] or 0 in saz:
        raise InputError(f"transitions has shape {saz}; it should be (states, actions, states).")
    ranks = {"target": 3, "rewards": 4, "discount": 4}
    k = max(1, next((len(tables[name]) for name, rank in ranks.items() if tables[name].ndim == rank), 1))
    f = max(1, tables["features"].shape[-1]) if tables["features"].ndim else 1
    shapes: dict[str, list[tuple[int, ...]]] = {
        "behavior": [saz[:2]],
        "start": [saz[:1]],
        "features": [(saz[0], f)],
        "initial_weights": [(f,)],
        "target": [saz[:2], (k, *saz[:2])],
        "rewards": [saz, (k, *saz)],
        "discount": [(), saz, (k,), (k, *saz)],
    }
    for name, valid in shapes.items():
        if name in tables and tables[name].shape not in valid:
            raise InputError(
                f"{name} has shape {tables[name].shape}; beside transitions of shape {saz} "
                f"it should be {' or '.join(map(str, valid))}."
            )
    discount = tables["discount"]
    _refuse_where("discount", discount, (discount < 0) | (discount > 1), "outside 0 to 1")
    behavior = _probabilities("behavior", tables["behavior"])
    target = _probabilities("target", tables["target"], allow_zeros=True)
    _refuse_where("target", target, (target > 0) & (behavior == 0), "but the behaviour never takes that action")
    task = Task(
        transitions_saz=_probabilities("transitions", tables["transitions"]),
        rewards_ksaz=np.broadcast_to(tables["rewards"], (k, *saz)),
        discount_ksaz=np.broadcast_to(discount.reshape(k, 1, 1, 1) if discount.ndim == 1 else discount, (k, *saz)),
        features_sf=tables["features"],
        behavior_sa=behavior,
        target_ksa=np.broadcast_to(target, (k, *saz[:2])),
        start_s=_probabilities("start", tables["start"]),
        initial_weights_f=tables.get("initial_weights"),
        **extras,
    )
    # Solving is the last check.
    _ = task.weighting_ks, task.values_ks
    return task
