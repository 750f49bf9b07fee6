"""Turning tables into a task, or refusing them by naming the entry that is wrong."""

import reprlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from rlrun.core.errors import InputError, suggest
from rlrun.core.types import Array
from rlrun.linear.tasks.task import Outcomes, Task

_ALWAYS, _DENSE = ("features", "behavior", "target", "start"), ("transitions", "rewards", "discount")
_OPTIONAL = ("initial_weights", "outcomes")
_TOLERANCE, _MOST_AXES = 1e-6, 4


def _entry(name: str, index: Any) -> str:
    return name + "".join(f"[{place}]" for place in index)


def _from_text(table: Array) -> Array:
    """Numbers in quotes, or with a typeset minus."""
    table = np.strings.replace(table, "\N{MINUS SIGN}", "-")
    # Python would read 1_0 as ten.
    return np.asarray(np.strings.replace(table, "_", "?"), float)


def _first_flaw(name: str, value: Any) -> str | None:
    """Why nested lists are not a table of numbers."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = _from_text(np.array(value)).item()
    if not isinstance(value, list):
        return None if type(value) in (int, float) else f"{name} is {reprlib.repr(value)}, not a number"
    if name.count("[") > _MOST_AXES:
        return f"{name} is a list, but no table has so many axes"
    for place, item in enumerate(value):
        if flaw := _first_flaw(f"{name}[{place}]", item):
            return flaw
        if np.shape(item) != np.shape(value[0]):
            return f"{name}[{place}] has shape {np.shape(item)}, but {name}[0] has {np.shape(value[0])}"
    return None


def numbers(name: str, value: Any) -> Array:
    try:
        table = np.asarray(value)
        if table.dtype.kind == "U":
            table = _from_text(table)
        if table.dtype.kind not in "biuf" or table.ndim > 2 * _MOST_AXES:
            raise ValueError
    except ValueError:
        raise InputError(f"{_first_flaw(name, value) or f'{name} does not hold numbers'}.") from None
    _refuse_where(name, table, ~np.isfinite(table), "not a finite number")
    return table.astype(np.float64, copy=False)


def _refuse_where(name: str, table: Array, wrong: Array, reason: str, verb: str = "is") -> None:
    if wrong.any():
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(f"{_entry(name, index)} {verb} {table[index]:.9g}, {reason}.")


def probabilities(name: str, table: Array, allow_zeros: bool = False) -> Array:
    _refuse_where(name, table, table < 0, "but a probability cannot be negative")
    sums = table.sum(axis=-1)
    wrong = (np.abs(sums - 1) > _TOLERANCE) & ((sums != 0) | (not allow_zeros))
    _refuse_where(name, np.asarray(sums), np.asarray(wrong), "not 1", "sums to")
    return np.asarray(table / np.where(sums == 0, 1, sums)[..., None])


def indices(name: str, values: Array, count: float = 2**31) -> Array:
    wrong = (values != values.round()) | (values < 0) | (values >= count)
    _refuse_where(name, values, wrong, "not a whole number from 0" + (f" to {count - 1}" if count < 2**31 else ""))
    return values.astype(np.int64)


def listed_outcomes(name: str, rows_x6: Array, states: int, actions: int) -> Outcomes:
    """Each row is a state, an action, the next state, its chance, the reward and the discount."""
    if rows_x6.ndim != 2 or rows_x6.shape[1] != 6:
        raise InputError(
            f"{name} has shape {rows_x6.shape}; a row is [state, action, next state, chance, reward, discount]."
        )
    most_6 = np.array([states - 1, actions - 1, states - 1, 1 + _TOLERANCE, np.inf, 1])
    wrong_x6 = ~np.isfinite(rows_x6) | (rows_x6 > most_6) | (rows_x6 < [0, 0, 0, 0, -np.inf, 0])
    wrong_x6[:, :3] |= rows_x6[:, :3] % 1 != 0
    _refuse_where(name, rows_x6, wrong_x6, f"which is out of range for {states} states and {actions} actions")
    state_x, action_x, next_state_x = rows_x6[:, :3].T.astype(np.int64)
    sums_sa = np.bincount(state_x * actions + action_x, rows_x6[:, 3], states * actions).reshape(states, actions)
    for state, action in np.argwhere(np.abs(sums_sa - 1) > _TOLERANCE):
        total = sums_sa[state, action]
        raise InputError(f"In {name}, the chances for state {state} and action {action} sum to {total:.9g}, not 1.")
    chance_x = rows_x6[:, 3] / sums_sa[state_x, action_x]
    return Outcomes(state_x, action_x, next_state_x, chance_x, rows_x6[:, 4:5], rows_x6[:, 5:], rows_x6[:, 5] == 0)


def _dense_outcomes(tables: dict[str, Array], questions: int) -> Outcomes:
    transitions, discount = probabilities("transitions", tables["transitions"]), tables["discount"]
    _refuse_where("discount", discount, (discount < 0) | (discount > 1), "outside 0 to 1")
    state_x, action_x, next_state_x = where = np.nonzero(transitions)
    rewards_xk, discount_xk = (
        np.broadcast_to(table, (questions, *transitions.shape))[:, state_x, action_x, next_state_x].T
        for table in (tables["rewards"], discount.reshape(-1, 1, 1, 1) if discount.ndim == 1 else discount)
    )
    ends_x = discount_xk.max(axis=1) == 0
    return Outcomes(state_x, action_x, next_state_x, transitions[where], rewards_xk, discount_xk, ends_x)


def checked_task(outcomes: Outcomes, tables: dict[str, Any], prefix: str = "", **extras: Any) -> Task:
    """`target` may have a leading axis of questions. Outcomes with one reward and discount serve them all."""
    behavior_sa = probabilities("behavior", tables["behavior"])
    target = probabilities("target", tables["target"], allow_zeros=True)
    is_unseen = (target > 0) & (behavior_sa == 0)
    _refuse_where(f"{prefix}target", target, is_unseen, "but the behaviour never takes that action")
    outcomes = outcomes.only(behavior_sa[outcomes.state_x, outcomes.action_x] > 0).in_order()
    shape = len(outcomes.state_x), max(outcomes.rewards_xk.shape[1], len(target) if target.ndim == 3 else 1)
    outcomes = outcomes._replace(rewards_xk=np.broadcast_to(outcomes.rewards_xk, shape))
    outcomes = outcomes._replace(discount_xk=np.broadcast_to(outcomes.discount_xk, shape))
    target_ksa = np.broadcast_to(target, (shape[1], *behavior_sa.shape))
    features_sf = sparse.csr_array(tables["features"])
    start_s = probabilities("start", tables["start"])
    return Task(outcomes, features_sf, behavior_sa, target_ksa, start_s, tables.get("initial_weights"), **extras)


def _refuse_other_names(given: Mapping[str, Any], for_control: bool) -> None:
    known = (*_DENSE, *_ALWAYS, *_OPTIONAL)
    for name in given:
        if name not in known:
            raise InputError(f"Unknown table {name}. {suggest(str(name), known)}")
        if name in _DENSE and "outcomes" in given:
            raise InputError(f"outcomes takes the place of {name}. Leave one of them out.")
    sizing = ("behavior",) if "outcomes" in given else _DENSE
    needed = dict.fromkeys((*sizing, *(["start"] if for_control else _ALWAYS)))
    if missing := [name for name in needed if name not in given]:
        raise InputError(f"These tables are missing: {', '.join(missing)}.")


def build_task(given: Mapping[str, Any], for_control: bool = False, **extras: Any) -> Task:
    """Control needs no policies, and is tabular without features."""
    _refuse_other_names(given, for_control)
    tables, is_listed = {name: numbers(name, value) for name, value in given.items()}, "outcomes" in given
    guide = "behavior" if is_listed else "transitions"
    shape = tables[guide].shape
    saz = (*shape, *shape[:1]) if is_listed else shape
    if len(saz) != 3 or saz[0] != saz[2] or 0 in saz:
        raise InputError(f"{guide} has shape {shape}; it should be (states, actions{', states' * (not is_listed)}).")
    tables.setdefault("target", tables.setdefault("behavior", np.full(saz[:2], 1 / saz[1])))
    ranks = {"target": 3, "rewards": 4, "discount": 4}
    k = max(1, next((len(tables[name]) for name, rank in ranks.items() if np.ndim(tables.get(name, 0)) == rank), 1))
    features = tables.setdefault("features", sparse.eye_array(saz[0]))
    f = max(1, features.shape[-1]) if features.ndim else 1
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
                f"{name} has shape {tables[name].shape}; beside {guide} of shape {shape} "
                f"it should be {' or '.join(map(str, valid))}."
            )
    outcomes = listed_outcomes("outcomes", tables["outcomes"], *saz[:2]) if is_listed else _dense_outcomes(tables, k)
    return checked_task(outcomes, tables, **extras)
