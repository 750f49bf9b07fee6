"""Emitting a program's arithmetic."""

import operator
from collections.abc import Callable
from typing import Any

from rlrun.linear.algebra import Computed, Scalar, Space, Vector
from rlrun.linear.language import Value
from rlrun.linear.program import Program

Emitted = Scalar | Vector
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_FUNCTIONS: dict[str, Callable[..., Scalar]] = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv},
    "at_most": Scalar.at_most,
    "at_least": Scalar.at_least,
    "where": Scalar.choose,
    "and": operator.mul,
    "or": Scalar.at_least,
    "not": lambda truth: 1 - truth,
    "spread": lambda scalar: scalar,
}


def _on_scalars(value: Value, arguments: list[Scalar]) -> Scalar:
    operation = value.operation
    if operation in COMPARISONS:
        return arguments[0].compare(COMPARISONS[operation], arguments[1])
    if operation in _FUNCTIONS:
        return _FUNCTIONS[operation](*arguments)
    return arguments[0].call("fabs" if operation == "abs" else operation, *arguments[1:])


def _emit(value: Value, arguments: list[Any], space: Space) -> Emitted:
    operation = value.operation
    if operation == "constant":
        return Scalar.constant(space.builder, value.detail)
    if operation == "dot":
        return operator.matmul(*arguments)  # type: ignore[no-any-return]
    if operation in ("sum", "max"):
        return space.total(arguments[0].__getitem__, operator.add if operation == "sum" else Scalar.at_least)
    if not value.is_vector:
        return _on_scalars(value, arguments)
    vectors = sum(argument.is_vector for argument in value.arguments)
    # These leave a vector a combination of stored ones.
    if (operation, vectors) in (("add", 2), ("sub", 2), ("mul", 1)):
        return _FUNCTIONS[operation](*arguments)

    def entry(index: Any) -> Scalar:
        return _on_scalars(value, [one[index] if isinstance(one, Vector) else one for one in arguments])

    return Vector(space, {Computed(entry): 1.0})


def emit(program: Program, space: Space, inputs: dict[str, Emitted]) -> dict[str, Any]:
    """Each of the program's results. Nothing is stored."""
    emitted: dict[int, Emitted] = {}
    for value in program.values:
        arguments = [emitted[argument.serial] for argument in value.arguments]
        emitted[value.serial] = inputs[value.detail] if value.operation == "input" else _emit(value, arguments, space)
    return {name: emitted[value.serial] for name, value in program.results.items()}
