"""Scalars and vectors that emit LLVM instructions.

A `Scalar` is one number shared by a block of settings, or a SIMD vector with a lane for each. A `Vector` of features
stays a linear combination of stored vectors until it is dotted or stored, so scalars fold together outside the
loops over features, and no temporary vector is ever written.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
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

    __radd__, __rmul__ = __add__, __mul__

    @staticmethod
    def constant(builder: Any, number: float) -> Scalar:
        return Scalar(builder, _DOUBLE(number))

    def _pick(self, comparison: str, other: Scalar) -> Scalar:
        """NaN in either gives NaN, so that a limit cannot hide a divergence."""
        builder, (mine, theirs) = self.builder, self._paired(other)
        is_mine = builder.or_(builder.fcmp_ordered(comparison, mine, theirs), builder.fcmp_unordered("uno", mine, mine))
        return Scalar(builder, builder.select(is_mine, mine, theirs))

    def at_most(self, other: Scalar) -> Scalar:
        return self._pick("<", other)

    def at_least(self, other: Scalar) -> Scalar:
        return self._pick(">", other)

    def holds(self, comparison: str, other: Number) -> Any:
        compare = self.builder.fcmp_unordered if comparison == "!=" else self.builder.fcmp_ordered
        return compare(comparison, *self._paired(other))

    def compare(self, comparison: str, other: Scalar) -> Scalar:
        """1 where it holds, and else 0."""
        return Scalar(self.builder, self.builder.uitofp(self.holds(comparison, other), self._paired(other)[0].type))

    def choose(self, if_true: Scalar, if_false: Scalar) -> Scalar:
        options = (if_true.wide(), if_false.wide()) if self.value.type == _WIDE else if_true._paired(if_false)
        return Scalar(self.builder, self.builder.select(self.holds("!=", 0.0), *options))

    def call(self, name: str, *others: Scalar) -> Scalar:
        """One of LLVM's functions of floats."""
        arguments = self._paired(*others) if others else (self.value,)
        kind = arguments[0].type
        signature, suffix = ir.FunctionType(kind, [kind] * len(arguments)), f"v{LANES}f64" if kind == _WIDE else "f64"
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.{suffix}")
        return Scalar(self.builder, self.builder.call(function, arguments))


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

    def as_index(self, index: Any) -> Any:
        return self.builder.fptosi(self[index].value, cgutils.intp_t)

    def skip(self, count: Any) -> Stored:
        return Stored(self.builder, self._address(count), self.wide)


class Computed:
    """A vector whose entries are worked out where they are needed, once in each loop."""

    def __init__(self, entry: Callable[[Any], Scalar]) -> None:
        self._entry, self._index = entry, None

    def __getitem__(self, index: Any) -> Scalar:
        if index is not self._index:
            self._index, self._value = index, self._entry(index)
        return self._value


Entries = Stored | Computed


@dataclass
class Space:
    """The feature space, and the dot products already emitted in it."""

    builder: Any
    size: int
    strands: int = 1
    """Totals that run side by side, since each addition waits on the one before. It changes the rounding."""
    sparse: dict[Entries, tuple[Stored, int]] = field(default_factory=dict)
    """Vectors that are zero but at a list of features: where that list is, and its length."""
    _dots: dict[frozenset[Entries], Scalar] = field(default_factory=dict)

    @contextmanager
    def each_feature(self) -> Iterator[Any]:
        with cgutils.for_range(self.builder, cgutils.intp_t(self.size)) as loop:
            yield loop.index

    def total(
        self, term: Callable[[Any], Scalar], join: Callable[[Scalar, Scalar], Scalar] = operator.add, count: int = 0
    ) -> Scalar:
        """Over features, or over `count` terms."""
        builder, count, index = self.builder, count or self.size, cgutils.intp_t
        strands = min(self.strands, count)
        running = [cgutils.alloca_once_value(builder, term(index(strand)).value) for strand in range(strands)]
        whole = count - count % strands
        with cgutils.for_range_slice(builder, index(strands), index(whole), index(strands)) as (first, _):
            for strand, slot in enumerate(running):
                builder.store(
                    join(Scalar(builder, builder.load(slot)), term(builder.add(first, index(strand)))).value, slot
                )
        totals = [Scalar(builder, builder.load(slot)) for slot in running]
        return reduce(join, totals + [term(index(feature)) for feature in range(whole, count)])

    def dot(self, left: Entries, right: Entries) -> Scalar:
        pair = frozenset((left, right))
        if pair not in self._dots:
            features, count = self.sparse.get(left) or self.sparse.get(right) or (None, 0)

            def product(place: Any) -> Scalar:
                index = features.as_index(place) if features else place
                return left[index] * right[index]

            self._dots[pair] = self.total(product, count=count)
        return self._dots[pair]


@dataclass(eq=False)
class Vector:
    space: Space
    terms: dict[Entries, Number]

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


def add_outer(matrix: Stored, left: Vector, right: Vector) -> None:
    space = left.space
    with space.each_feature() as row:
        factor, entries = left[row], matrix.skip(space.builder.mul(row, row.type(space.size)))
        with space.each_feature() as column:
            entries[column] = entries[column] + factor * right[column]
