"""Compiling a rule into the kernel that advances blocks of settings along shared trajectories."""

import hashlib
import platform
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rlrun.core.jit import compiled
from rlrun.core.types import Array
from rlrun.linear.algebra import Scalar, Space, Stored, Vector, add_outer
from rlrun.linear.emission import emit
from rlrun.linear.layout import AREA, COLUMNS, ERROR, LAST, Move, Scoring, rows_of
from rlrun.linear.program import Program
from rlrun.linear.shortcuts import off_target

_WIDTH = len(COLUMNS)
_FEATURES_START = 1 + 2 * _WIDTH
_USUAL_MODE = 0x1F80
_FLUSH_SUBNORMALS = 0x8040
_STRANDS = 6
"""For the many features of a tiled log. Tasks keep one, and with it the rounding of their stored runs."""
_EVENT_NUMBERS = 2**14
"""Events are listed this many numbers at a time, so that they stay in the cache."""


class Kind(NamedTuple):
    """All that a kernel is compiled for."""

    program: Program
    size: int
    scoring: Scoring
    listed: int


_kinds: dict[str, Kind] = {}
"""By name, which is all that Numba can hand to an intrinsic."""


class _Step:
    """Emits the code that learns from one event.

    An event is: the ticks for which the error has held, its row, the row before, x, and x′. Then come, for each of
    those two, the `listed` features at which it is not zero.
    """

    def __init__(self, kind: Kind, memory: Stored, event: Stored, error: Stored) -> None:
        self._program, self._size, self._scoring, self._listed = kind
        self._memory = memory
        self._event = event
        self._error = error
        is_long = kind.scoring == "none" and kind.size > 4 * _STRANDS
        self._space = Space(memory.builder, kind.size, _STRANDS if is_long else 1)
        self._places = {name: memory.skip(span.start) for name, span in rows_of(kind.program, kind.size).items()}

    def _inputs(self, parameters: dict[str, Stored]) -> dict[str, Any]:
        """By the names that a rule gives them."""
        inputs: dict[str, Any] = {}
        for place, column in enumerate(COLUMNS):
            inputs[f"t.{column}"] = self._event[1 + place]
        for name, column in LAST.items():
            inputs[f"t.{name}"] = self._event[1 + _WIDTH + COLUMNS.index(column)]
        x = self._event.skip(_FEATURES_START)
        x_next = x.skip(self._size)
        inputs["t.x"] = Vector(self._space, {x: 1.0})
        inputs["t.x_next"] = Vector(self._space, {x_next: 1.0})
        if self._listed:
            self._space.sparse[x] = x_next.skip(self._size), self._listed
            self._space.sparse[x_next] = x_next.skip(self._size + self._listed), self._listed
        for name, stored in parameters.items():
            inputs[f"p.{name}"] = stored[0]
        if "alpha" in parameters:
            inputs["p.alpha"] *= inputs["t.active"]
        for name in self._program.vectors:
            inputs[f"m.{name}"] = Vector(self._space, {self._places[name]: 1.0})
        for name in self._program.scalars:
            inputs[f"m.{name}"] = self._places[name][0]
        return inputs

    def _store(self, results: dict[str, Any], index: Any) -> Scalar:
        """Gives the new weight. Every new entry is computed before any old one is overwritten."""
        entries: dict[str, Scalar] = {vector: results[vector][index] for vector in self._program.vectors}
        for vector, entry in entries.items():
            self._places[vector][index] = entry
        return entries["w"]

    def _squared_miss(self, results: dict[str, Any], index: Any) -> Scalar:
        """The error's numbers are laid out as `Basis.error_ry` says."""
        size = self._size
        if self._scoring == "sum":
            reached = self._store(results, index) * self._error.skip(1 + size)[index]
        else:
            axis = self._error.skip(1 + size).skip(self._space.builder.mul(index, index.type(size)))
            reached = self._space.total(lambda feature: self._places["w"][feature] * axis[feature])
        miss = reached - self._error.skip(1)[index]
        return miss * miss

    def emit(self, parameters: dict[str, Stored]) -> None:
        program = self._program
        memory = self._memory
        scoring = self._scoring
        results = emit(program, self._space, self._inputs(parameters))
        if program.outer:
            add_outer(self._places["A"], results["A left"], results["A right"])

        changes_weights = program.vectors["w"].detail != "m.w" or bool(program.outer)
        scores = scoring != "none" and changes_weights
        stores_as_it_scores = scores and scoring == "sum"
        if not stores_as_it_scores:
            with self._space.each_feature() as index:
                self._store(results, index)
        if scoring != "none":
            memory[AREA] = memory[AREA] + memory[ERROR] * self._event[0]
        if scores:
            squared = self._space.total(partial(self._squared_miss, results)) + self._error[0]
            memory[ERROR] = squared.call("sqrt")
        for scalar in program.scalars:
            self._places[scalar][0] = results[scalar]


def _emit_step(kind: Kind, memory: Stored, parameters: Stored, event: Stored, error: Stored) -> None:
    by_name = {name: parameters.skip(place) for place, name in enumerate(kind.program.parameters)}
    shorter = off_target(kind.program)
    if not shorter:
        _Step(kind, memory, event, error).emit(by_name)
        return
    is_on_target = event[1 + COLUMNS.index("pi")].holds("!=", 0.0)
    with memory.builder.if_else(is_on_target) as (on_target, otherwise):
        with on_target:
            _Step(kind, memory, event, error).emit(by_name)
        with otherwise:
            _Step(kind._replace(program=shorter), memory, event, error).emit(by_name)


def _type_step(context: Any, name: Any, memory: Any, parameters: Any, events: Any, error: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def stored(place: int, wide: bool = False) -> Stored:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            return Stored(builder, array.data, wide)

        event = stored(3).skip(arguments[5])
        _emit_step(_kinds[name.literal_value], stored(1, wide=True), stored(2, wide=True), event, stored(4))

    return types.void(name, memory, parameters, events, error, types.intp), generate


def _type_swap_float_mode(context: Any, mode: Any) -> Any:
    """Set x86's floating-point mode and give the old one. Other processors are not slowed by subnormals."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        old = cgutils.alloca_once_value(builder, arguments[0])
        new = cgutils.alloca_once_value(builder, arguments[0])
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
    count = 0
    size = (events.shape[1] - 1) // 2 - _WIDTH - listed
    x = _FEATURES_START
    for time in range(1, len(path_t)):
        taken = path_t[time]
        held += moves_x5[taken, Move.TICKS_BEFORE.value]
        if moves_x5[taken, Move.MATTERS.value]:
            events[count, 0] = held
            held = 0
            for column in range(_WIDTH):
                events[count, 1 + column] = table_xy[taken, column]
                events[count, 1 + _WIDTH + column] = table_xy[path_t[time - 1], column]
            state = moves_x5[taken, Move.STATE.value]
            next_state = moves_x5[taken, Move.NEXT_STATE.value]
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
        held += moves_x5[taken, Move.TICKS_AFTER.value]
    return count, held


@cache
def _source_digest() -> str:
    """Numba notices changes to this file alone, but the kernel is built from these too."""
    modules = ("algebra", "emission", "layout", "shortcuts")
    sources = [Path(__file__).with_name(f"{module}.py").read_bytes() for module in modules]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


def kernel_for(kind: Kind) -> Callable[..., None]:
    name = f"{kind.program.digest}_{kind.size}_{kind.scoring}_{kind.listed}"
    _kinds[name] = kind
    return _kernel(name, kind.size, kind.listed)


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
            features_sn = features_rsn[min(run, len(features_rsn) - 1)]
            error_y = error_ry[min(run, len(error_ry) - 1)]
            for first in range(0, path_rt.shape[1] - 1, at_once):
                path_t = path_rt[run, first : first + at_once + 1]
                count, held_r[run] = _list_events(
                    path_t, held_r[run], table_xy, moves_x5, features_sn, columns_sn, listed, events
                )
                for block in range(len(parameters_qpl)):
                    memory_wl = memory_rqwl[run, block]
                    parameters_pl = parameters_qpl[block]
                    for event in range(count):
                        _step(name, memory_wl, parameters_pl, events, error_y, event * width)
        _swap_float_mode(callers_mode)

    # A cache file for each kernel, so that jobs which compile different ones at once cannot mix them up.
    advance.__qualname__ = f"advance_{name}_{_source_digest()}"
    return compiled(advance)
