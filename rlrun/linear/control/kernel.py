"""The loop that plays episodes and learns from them, compiled around a rule."""

import hashlib
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import overload

from rlrun.core.jit import borrowing
from rlrun.core.splitmix import uniform
from rlrun.core.types import Array
from rlrun.linear.control.awake import EXACT_UP_TO, NEGLIGIBLE, STRIDE, Store, send_home, wake, weight_of, whole_strides
from rlrun.linear.control.choosing import drawn, set_chances
from rlrun.linear.control.coding import Coding, set_features
from rlrun.linear.control.config import Target
from rlrun.linear.control.dynamics import DISCOUNT, ENDS, IS_CUT, RESET, REWARD, SEEN, Kind, move
from rlrun.linear.control.update import source_of
from rlrun.linear.curves import DIVERGENCE
from rlrun.linear.layout import aligned_zeros
from rlrun.linear.program import Program

EPSILON, GAMMA = -2, -1
"""A setting's parameters end with these. A `GAMMA` of NaN is the env's own."""
SCALE = -1
"""A learner's scalars end with the largest reward that it has met, or its first weight, or 1."""
_STEPS_BETWEEN_CLEARINGS, _LEAST_CROWD = 256, 128
_SAMPLED, _GREEDY = Target.SAMPLED.value, Target.GREEDY.value


class Fate(IntEnum):
    FINISHED, DIVERGED, ENDLESS, FAILED = range(4)


class Shape(NamedTuple):
    """What a kernel may be compiled for, so that its short loops unroll."""

    actions: int
    listed: int
    """Features that are on at once."""
    entries: int
    """Of an observation."""
    lasting: int
    """Vectors that outlast an episode."""
    vectors: int
    target: int
    is_sparse: bool
    replaced_row: int
    """Of the trace that is emptied where x is on, or −1."""
    clears: bool


class Method(NamedTuple):
    shape: Shape
    learns: bool
    time_limit: int
    give_up_after: int


class Learners(NamedTuple):
    home_jkf: Array
    scalar_jm: Array
    parameter_gp: Array
    lost_at_g: Array
    """The episode in which a setting was lost. None of its learners need play that one, or any later."""


class Jobs(NamedTuple):
    """Each has a learner play some episodes."""

    learner_i: Array
    streams_i2: Array
    """For the env, and for the policy."""
    first_episode: int
    score_ie2: Array
    """The return and the length of each episode that is finished."""
    fate_i2: Array
    """In which episode it was lost, and how."""


_updates: dict[str, str] = {}
"""Sources by name, which is all that Numba can hand to an overload."""


def _update(*_: Any) -> None:
    raise NotImplementedError


_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "forceinline": True}


def _compile_update(name: Any, *_: Any) -> Any:
    if not hasattr(name, "literal_value"):
        return None
    names = {"np": np, "inf": np.inf, "nan": np.nan, "plus": numba.njit(_plus, fastmath={"reassoc"})}
    exec(_updates[name.literal_value], names)
    return names["update"]


overload(_update, prefer_literal=True, strict=False, jit_options=_OPTIONS)(_compile_update)


def _plus(total: float, term: float) -> float:
    """In any order, so that a long sum can be SIMD."""
    return total + term


@borrowing
def _set_values(shape: Shape, q_a: Array, column_n: Array, value_n: Array, store: Store) -> float:
    """Gives the sum of their sizes."""
    total = 0.0
    for action in range(shape.actions):
        q = 0.0
        for entry in range(shape.listed):
            q += value_n[entry] * weight_of(column_n[entry] * shape.actions + action, store)
        q_a[action] = q
        total += abs(q)
    return total


def desk_for(shape: Shape, features: int) -> tuple[Array, ...]:
    """Room to work in. It is left as it was found, so one serves all the jobs."""
    last = (features // STRIDE + 2) * STRIDE - 1
    slots = aligned_zeros((shape.vectors + 2, last + 1)), np.full(last, last, np.uint32)
    lists = (np.zeros((1 + shape.actions, shape.listed), kind) for kind in (np.uint32, np.float64))
    indices = np.zeros(features, np.uint32), np.zeros(shape.listed, np.uint32)
    return *slots, *indices, *lists, *np.zeros((3, shape.actions))


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _episode(
    name: str, shape: Shape, method: Method, coding: Coding, env: Any, outside: Any, learner: Any, desk: Any, which: Any
) -> tuple[float, int, int]:
    """Gives its return, its length and its fate."""
    kind, now_y, weight_a, first_p, outcome_x4, weight_sa = env
    home_kf, scalar_m, parameter_p, streams = learner
    awake_vs, slot_f, feature_s, column_n, slot_ln, value_ln, q_a, chance_a, target_a = desk
    store = Store(home_kf, awake_vs, slot_f, feature_s, shape.lasting, shape.vectors)
    actions, epsilon = shape.actions, parameter_p[EPSILON]
    count = 0
    for feature in range(home_kf.shape[1] if method.learns and not shape.is_sparse else 0):
        count = wake(feature, count, store)
    action, fate, crowd = RESET, Fate.ENDLESS.value, _LEAST_CROWD
    total = gamma = 0.0
    for step in range(method.give_up_after + 1):
        if kind != Kind.PYTHON.value:
            move(kind, now_y, weight_a, action, streams, first_p, outcome_x4, weight_sa)
        elif outside(action, *which):
            fate = Fate.FAILED.value
            break
        reward, ends = now_y[REWARD] * (step > 0), step > 0 and now_y[ENDS] != 0
        total += reward
        value_n = coding.value_rn[set_features(column_n, shape.listed, now_y[SEEN:], shape.entries, coding)]
        if not _set_values(shape, q_a, column_n, value_n, store) < DIVERGENCE * scalar_m[SCALE]:
            fate = Fate.DIVERGED.value
            break
        luck = uniform(streams, 1)
        set_chances(chance_a, actions, q_a, weight_a, 0.0 if shape.target >= _GREEDY and step else epsilon)
        action = drawn(chance_a, actions, luck)

        if step and method.learns:
            lists = 1
            for choice in range(actions):
                chance = 1.0 * (choice == action) if shape.target == _SAMPLED else chance_a[choice]
                if chance and not ends:
                    for entry in range(shape.listed):
                        feature = column_n[entry] * actions + choice
                        count = wake(feature, count, store)
                        slot_ln[lists, entry], value_ln[lists, entry] = slot_f[feature], chance * value_n[entry]
                    lists += 1
            discount = (now_y[DISCOUNT] if np.isnan(parameter_p[GAMMA]) else parameter_p[GAMMA]) * (not ends)
            listing = slot_ln, value_ln, lists, shape.listed
            slots = whole_strides(count) if shape.is_sparse else count
            _update(name, awake_vs, slots, scalar_m, parameter_p, reward, gamma, discount, listing)
            scalar_m[SCALE] = max(scalar_m[SCALE], abs(reward))
            gamma = discount
        if step and shape.target != _SAMPLED:
            # No action was promised, so the new weights choose it.
            _set_values(shape, q_a, column_n, value_n, store)
            set_chances(chance_a, actions, q_a, weight_a, epsilon)
            action = drawn(chance_a, actions, luck)
        if shape.target >= _GREEDY:
            set_chances(target_a, actions, q_a, weight_a, 0.0)
            gamma *= target_a[action] > 0 if shape.target == _GREEDY else target_a[action] / chance_a[action]

        if ends or (step and (step == method.time_limit or now_y[IS_CUT])):
            fate = Fate.FINISHED.value
            break
        if not method.learns:
            continue
        is_awake = shape.target == _SAMPLED and step > 0
        if shape.is_sparse and (count > crowd or step % _STEPS_BETWEEN_CLEARINGS == 0):
            count = send_home(NEGLIGIBLE * (home_kf.shape[1] > EXACT_UP_TO), count, store)
            crowd = _LEAST_CROWD + count + count // 2
            is_awake = False
        for entry in range(shape.listed):
            feature = column_n[entry] * actions + np.uint32(action)
            if not is_awake:
                count = wake(feature, count, store)
            slot_ln[0, entry], value_ln[0, entry] = slot_f[feature], value_n[entry]
            if shape.replaced_row >= 0 and value_n[entry]:
                first = column_n[entry] * actions if shape.clears else feature
                for other in range(actions if shape.clears else 1):
                    awake_vs[shape.replaced_row, slot_f[first + other]] = 0.0
    send_home(1.0, count, store)
    return total, step, fate


def kernel_for(program: Program, shape: Shape | None) -> Callable[..., None]:
    """Without a shape, it serves every one."""
    source = source_of(program)
    # Numba notices changes to this file alone.
    sources = [f"{source}{shape}".encode(), *(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))]
    name = hashlib.sha256(b"".join(sources)).hexdigest()[:16]
    _updates[name] = source
    return _kernel(name, shape)


@cache
def _kernel(name: str, shape: Shape | None) -> Callable[..., None]:
    is_fixed, fixed = shape is not None, shape or Shape(0, 0, 0, 0, 0, 0, False, 0, False)

    def play(method: Method, coding: Coding, env: Any, outside: Any, learners: Learners, jobs: Jobs, desk: Any) -> None:
        """`outside` steps an env of the kind `PYTHON`, given the action, the job's number and the episode's."""
        home_jkf, scalar_jm, parameter_gp, lost_at_g = learners
        own = fixed if is_fixed else method.shape
        for job, one in enumerate(jobs.learner_i):
            setting = one // (len(home_jkf) // len(parameter_gp))
            learner = home_jkf[one], scalar_jm[one], parameter_gp[setting], jobs.streams_i2[job]
            for place in range(jobs.score_ie2.shape[1]):
                number = jobs.first_episode + place
                if number >= lost_at_g[setting]:
                    break
                total, length, fate = _episode(name, own, method, coding, env, outside, learner, desk, (job, number))
                if fate == Fate.FAILED.value:
                    return
                if fate == Fate.FINISHED.value:
                    jobs.score_ie2[job, place, 0], jobs.score_ie2[job, place, 1] = total, length
                elif method.learns:
                    lost_at_g[setting] = jobs.fate_i2[job, 0] = number
                    jobs.fate_i2[job, 1] = fate

    play.__qualname__ = f"play_{name}"
    return borrowing(play)
