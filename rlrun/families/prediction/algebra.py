"""The arithmetic that rules are written in. It computes nothing: it emits LLVM instructions.

A rule is called once, at compile time, on these objects. A `Scalar` is one number shared by a
block of settings, or a SIMD vector with a lane for each. A `Vector` of features stays a linear
combination of stored vectors until it is dotted or stored, so scalars fold together outside the
loops over features, and no temporary vector is ever written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from llvmlite import ir
from numba.core import cgutils

LANES = 8
"""Settings that advance together."""
_DOUBLE = ir.DoubleType()
_WIDE = ir.VectorType(_DOUBLE, LANES)
# Fused multiply-adds are the only liberty taken: NaN and infinity keep their meaning.
_FLAGS = ("contract",)


@dataclass(eq=False)
class Scalar:
    builder: Any
    value: Any

    def wide(self) -> Any:
        if self.value.type == _WIDE:
            return self.value
        blank, lane_zero = _WIDE(ir.Undefined), ir.IntType(32)(0)
        first = self.builder.insert_element(blank, self.value, lane_zero)
        return self.builder.shuffle_vector(first, blank, ir.VectorType(lane_zero.type, LANES)(None))

    def _paired(self, other: Number) -> tuple[Any, Any]:
        other = other if isinstance(other, Scalar) else Scalar(self.builder, _DOUBLE(other))
        return (self.value, other.value) if self.value.type == other.value.type else (self.wide(), other.wide())

    def _apply(self, operation: str, other: Number, flipped: bool = False) -> Scalar:
        if not isinstance(other, Scalar | int | float):
            return NotImplemented
        operands = self._paired(other)[:: -1 if flipped else 1]
        return Scalar(self.builder, getattr(self.builder, operation)(*operands, flags=_FLAGS))

    def __add__(self, other: Number) -> Scalar:
        return self._apply("fadd", other)

    def __sub__(self, other: Number) -> Scalar:
        return self._apply("fsub", other)

    def __rsub__(self, other: float) -> Scalar:
        return self._apply("fsub", other, flipped=True)

    def __mul__(self, other: Number) -> Scalar:
        return self._apply("fmul", other)

    def __truediv__(self, other: Number) -> Scalar:
        return self._apply("fdiv", other)

    def __rtruediv__(self, other: float) -> Scalar:
        return self._apply("fdiv", other, flipped=True)

    __radd__, __rmul__ = __add__, __mul__

    def _pick(self, comparison: str, other: Number) -> Scalar:
        mine, theirs = self._paired(other)
        return Scalar(
            self.builder, self.builder.select(self.builder.fcmp_ordered(comparison, mine, theirs), mine, theirs)
        )

    def at_most(self, other: Number) -> Scalar:
        return self._pick("<", other)

    def at_least(self, other: Number) -> Scalar:
        return self._pick(">", other)

    def sqrt(self) -> Scalar:
        signature = ir.FunctionType(_WIDE, [_WIDE])
        root = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.sqrt.v{LANES}f64")
        return Scalar(self.builder, self.builder.call(root, [self.wide()]))


Number = Scalar | float


@dataclass(eq=False)
class Stored:
    """Numbers in memory: plain ones, or `wide` rows with a lane for each setting."""

    builder: Any
    pointer: Any
    wide: bool

    def _address(self, index: Any) -> Any:
        index = cgutils.intp_t(index) if isinstance(index, int) else index
        typed = self.builder.bitcast(self.pointer, (_WIDE if self.wide else _DOUBLE).as_pointer())
        return self.builder.gep(typed, [index], inbounds=True)

    def __getitem__(self, index: Any) -> Scalar:
        return Scalar(self.builder, self.builder.load(self._address(index), align=8))

    def __setitem__(self, index: Any, scalar: Scalar) -> None:
        self.builder.store(scalar.wide(), self._address(index), align=8)

    def skip(self, count: Any) -> Stored:
        return Stored(self.builder, self._address(count), self.wide)


@dataclass
class Space:
    """The feature space, and the dot products already emitted in it."""

    builder: Any
    size: int
    _dots: dict[frozenset[Stored], Scalar] = field(default_factory=dict)

    @contextmanager
    def each_feature(self) -> Iterator[Any]:
        with cgutils.for_range(self.builder, cgutils.intp_t(self.size)) as loop:
            yield loop.index

    def total(self, term: Callable[[Any], Scalar]) -> Scalar:
        """The sum over features."""
        first = term(cgutils.intp_t(0))
        running = cgutils.alloca_once_value(self.builder, first.value)
        with cgutils.for_range(self.builder, cgutils.intp_t(self.size), start=cgutils.intp_t(1)) as loop:
            self.builder.store((Scalar(self.builder, self.builder.load(running)) + term(loop.index)).value, running)
        return Scalar(self.builder, self.builder.load(running))

    def dot(self, left: Stored, right: Stored) -> Scalar:
        pair = frozenset((left, right))
        if pair not in self._dots:
            self._dots[pair] = self.total(lambda index: left[index] * right[index])
        return self._dots[pair]


@dataclass(eq=False)
class Vector:
    space: Space
    terms: dict[Stored, Number]

    def __add__(self, other: Vector) -> Vector:
        terms = dict(self.terms)
        for stored, weight in other.terms.items():
            terms[stored] = terms[stored] + weight if stored in terms else weight
        return Vector(self.space, terms)

    def __sub__(self, other: Vector) -> Vector:
        return self + other * -1.0

    def __mul__(self, factor: Number) -> Vector:
        return Vector(self.space, {stored: weight * factor for stored, weight in self.terms.items()})

    __rmul__ = __mul__

    def __matmul__(self, other: Vector) -> Scalar:
        return _sum(
            [
                _sum([self.space.dot(left, right) * weight for right, weight in other.terms.items()]) * mine
                for left, mine in self.terms.items()
            ]
        )

    def __getitem__(self, index: Any) -> Scalar:
        return _sum([stored[index] * weight for stored, weight in self.terms.items()])


def _sum(scalars: list[Scalar]) -> Scalar:
    return sum(scalars[1:], scalars[0])


@dataclass
class Matrix:
    """A square matrix that can only gather outer products."""

    space: Space
    stored: Stored

    def add_outer(self, left: Vector, right: Vector) -> None:
        with self.space.each_feature() as row:
            factor = left[row]
            entries = self.stored.skip(self.space.builder.mul(row, row.type(self.space.size)))
            with self.space.each_feature() as column:
                entries[column] = entries[column] + factor * right[column]
