"""Compiling a rule into the kernel that advances blocks of settings along shared trajectories."""

import hashlib
import platform
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rlrun.core.jit import compiled
from rlrun.core.types import Array
from rlrun.families.prediction.algebra import Scalar, Space, Stored, Vector, add_outer
from rlrun.families.prediction.emission import emit
from rlrun.families.prediction.layout import (
    AREA,
    COLUMNS,
    ERROR,
    LAST,
    MATTERS,
    NEXT_STATE,
    STATE,
    TICKS_AFTER,
    TICKS_BEFORE,
    Scoring,
    layout_of,
)
from rlrun.families.prediction.program import Program
from rlrun.families.prediction.shortcuts import off_target

_WIDTH = len(COLUMNS)
_USUAL_MODE, _FLUSH_SUBNORMALS = 0x1F80, 0x8040
_STRANDS = 6
"""For the many features of a tiled log. Tasks keep one, and with it the rounding of their stored runs."""
_EVENT_NUMBERS = 2**14
"""Events are listed this many numbers at a time, so that they stay in the cache."""
_programs: dict[str, tuple[Program, Scoring, int]] = {}
"""By name, which is all that Numba can hand to an intrinsic."""


def _emit_step(
    program: Program,
    scoring: Scoring,
    size: int,
    listed: int,
    memory: Stored,
    parameters: dict[str, Stored],
    event: Stored,
    error: Stored,
) -> None:
    """An event is: the ticks for which the error has held, its row, the row before, x, and x′.

    Then come, for each of those two, the `listed` features at which it is not zero.
    """
    space = Space(memory.builder, size, _STRANDS if scoring == "none" and size > 4 * _STRANDS else 1)
    places = {variable: memory.skip(span.start) for variable, span in layout_of(program, size).rows.items()}
    row, last = ({column: event[1 + start + i] for i, column in enumerate(COLUMNS)} for start in (0, _WIDTH))
    features = [event.skip(1 + 2 * _WIDTH + start) for start in (0, size)]
    if listed:
        space.sparse = {one: (features[1].skip(size + i * listed), listed) for i, one in enumerate(features)}
    x, x_next = (Vector(space, {one: 1.0}) for one in features)
    groups: dict[str, dict[str, Any]] = {
        "t": {"x": x, "x_next": x_next} | row | {field: last[column] for field, column in LAST.items()},
        "p": {name: place[0] for name, place in parameters.items()},
        "m": {name: Vector(space, {places[name]: 1.0}) for name in program.vectors},
    }
    groups["m"] |= {name: places[name][0] for name in program.scalars}
    if "alpha" in groups["p"]:
        groups["p"]["alpha"] *= row["active"]
    results = emit(program, space, lambda name: groups[name[0]][name[2:]])
    if program.outer:
        add_outer(places["A"], results["A left"], results["A right"])

    def store(index: Any) -> Scalar:
        # Every new entry is computed before any old one is overwritten.
        entries: dict[str, Scalar] = {vector: results[vector][index] for vector in program.vectors}
        for vector, entry in entries.items():
            places[vector][index] = entry
        return entries["w"]

    def squared_miss(index: Any) -> Scalar:
        """The error's numbers are laid out as `Basis.error_ry` says."""
        if stores_as_it_scores:
            reached = store(index) * error.skip(1 + size)[index]
        else:
            axis = error.skip(1 + size).skip(space.builder.mul(index, index.type(size)))
            reached = space.total(lambda feature: places["w"][feature] * axis[feature])
        miss = reached - error.skip(1)[index]
        return miss * miss

    scores = scoring != "none" and (program.vectors["w"].detail != "m.w" or bool(program.outer))
    if not (stores_as_it_scores := scores and scoring == "sum"):
        with space.each_feature() as index:
            store(index)
    if scoring != "none":
        memory[AREA] = memory[AREA] + memory[ERROR] * event[0]
    if scores:
        memory[ERROR] = (space.total(squared_miss) + error[0]).call("sqrt")
    for scalar in program.scalars:
        places[scalar][0] = results[scalar]


def _type_step(
    context: Any, name: Any, size: Any, memory: Any, parameters: Any, events: Any, error: Any, offset: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = [context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in range(2, 6)]
        memory, parameters, events, error = (Stored(builder, pointer, wide=i < 2) for i, pointer in enumerate(pointers))
        (program, scoring, listed), event = _programs[name.literal_value], events.skip(arguments[6])
        by_name = {key: parameters.skip(place) for place, key in enumerate(program.parameters)}
        emit_step = partial(
            _emit_step,
            scoring=scoring,
            size=size.literal_value,
            listed=listed,
            memory=memory,
            parameters=by_name,
            event=event,
            error=error,
        )
        if not (shorter := off_target(program)):
            emit_step(program)
            return
        is_taken = builder.fcmp_ordered("!=", event[1 + COLUMNS.index("pi")].value, ir.DoubleType()(0))
        with builder.if_else(is_taken) as branches:
            for branch, arithmetic in zip(branches, (program, shorter), strict=True):
                with branch:
                    emit_step(arithmetic)

    return types.void(name, size, memory, parameters, events, error, types.intp), generate


def _type_swap_float_mode(context: Any, mode: Any) -> Any:
    """Set x86's floating-point mode and give the old one. Other processors are not slowed by subnormals."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        old, new = (cgutils.alloca_once_value(builder, arguments[0]) for _ in range(2))
        if platform.machine().lower() in ("x86_64", "amd64"):
            access = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
            for verb, slot in (("st", old), ("ld", new)):
                function = cgutils.get_or_insert_function(builder.module, access, f"llvm.x86.sse.{verb}mxcsr")
                builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])
        return builder.load(old)

    return types.int32(types.int32), generate


_step = intrinsic(prefer_literal=True)(_type_step)
_swap_float_mode = intrinsic(_type_swap_float_mode)


@compiled
def _list_events(
    path_t: Array,
    held: int,
    table_xy: Array,
    moves_x5: Array,
    features_sn: Array,
    columns_sn: Array,
    listed: int,
    events: Array,
) -> tuple[int, int]:
    """Write a row of `events` for each step that matters. Gives their count, and the ticks since the last."""
    count, size = 0, (events.shape[1] - 1) // 2 - _WIDTH - listed
    for time in range(1, len(path_t)):
        taken = path_t[time]
        held += moves_x5[taken, TICKS_BEFORE]
        if moves_x5[taken, MATTERS]:
            events[count, 0], held = held, 0
            for column in range(_WIDTH):
                events[count, 1 + column] = table_xy[taken, column]
                events[count, 1 + _WIDTH + column] = table_xy[path_t[time - 1], column]
            state, next_state, x = moves_x5[taken, STATE], moves_x5[taken, NEXT_STATE], 1 + 2 * _WIDTH
            if len(columns_sn):
                for feature in range(2 * size):
                    events[count, x + feature] = 0
                for entry in range(columns_sn.shape[1]):
                    events[count, x + columns_sn[state, entry]] = features_sn[state, entry]
                    events[count, x + size + columns_sn[next_state, entry]] = features_sn[next_state, entry]
                for entry in range(listed):
                    events[count, x + 2 * size + entry] = columns_sn[state, entry]
                    events[count, x + 2 * size + listed + entry] = columns_sn[next_state, entry]
            else:
                for feature in range(size):
                    events[count, x + feature] = features_sn[state, feature]
                    events[count, x + size + feature] = features_sn[next_state, feature]
            count += 1
        held += moves_x5[taken, TICKS_AFTER]
    return count, held


@cache
def _source_digest() -> str:
    """Numba notices changes to this file alone, but the kernel is built from these too."""
    modules = ("algebra", "emission", "layout", "shortcuts")
    sources = [Path(__file__).with_name(f"{module}.py").read_bytes() for module in modules]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


def kernel_for(program: Program, size: int, scoring: Scoring, listed: int) -> Callable[..., None]:
    name = f"{program.digest}_{scoring}_{listed}"
    _programs[name] = program, scoring, listed
    return _kernel(name, size, listed)


@cache
def _kernel(name: str, size: int, listed: int) -> Callable[..., None]:
    width = 1 + 2 * (_WIDTH + size + listed)
    at_once = max(16, _EVENT_NUMBERS // width)

    def advance(
        path_rt: Array,
        held_r: Array,
        table_xy: Array,
        moves_x5: Array,
        features_rsn: Array,
        columns_sn: Array,
        error_ry: Array,
        parameters_qpl: Array,
        memory_rqwl: Array,
    ) -> None:
        # A decaying trace would pass through subnormal numbers, on which one lane can stall the rest.
        callers_mode = _swap_float_mode(_USUAL_MODE | _FLUSH_SUBNORMALS)
        events = np.empty((at_once, width))
        for run in range(len(path_rt)):
            features_sn, error_y = features_rsn[min(run, len(features_rsn) - 1)], error_ry[min(run, len(error_ry) - 1)]
            for first in range(0, path_rt.shape[1] - 1, at_once):
                path_t = path_rt[run, first : first + at_once + 1]
                count, held_r[run] = _list_events(
                    path_t, held_r[run], table_xy, moves_x5, features_sn, columns_sn, listed, events
                )
                for block in range(len(parameters_qpl)):
                    memory_wl, parameters_pl = memory_rqwl[run, block], parameters_qpl[block]
                    for event in range(count):
                        _step(name, size, memory_wl, parameters_pl, events, error_y, event * width)
        _swap_float_mode(callers_mode)

    # A cache file for each kernel, so that jobs which compile different ones at once cannot mix them up.
    advance.__qualname__ = f"advance_{name}_{size}_{_source_digest()}"
    return compiled(advance)
