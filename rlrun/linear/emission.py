"""Emitting a program's arithmetic."""

import operator
from collections.abc import Callable
from typing import Any

from rlrun.linear.algebra import Computed, Scalar, Space, Vector
from rlrun.linear.language import Value
from rlrun.linear.program import Program

Emitted = Scalar | Vector
_LINEAR = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_OTHERS: dict[str, Callable[..., Scalar]] = {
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
    if operation in _COMPARISONS:
        return arguments[0].compare(_COMPARISONS[operation], arguments[1])
    if operation in _LINEAR or operation in _OTHERS:
        result: Scalar = (_LINEAR.get(operation) or _OTHERS[operation])(*arguments)
        return result
    return arguments[0].call("fabs" if operation == "abs" else operation, *arguments[1:])


def _stays_linear(operation: str, kinds: list[bool]) -> bool:
    """True where a vector can remain a combination of stored ones. `kinds` is true for each argument that is one."""
    return kinds in {"add": [[True, True]], "sub": [[True, True]], "mul": [[True, False], [False, True]]}.get(
        operation, []
    )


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
    if _stays_linear(operation, [argument.is_vector for argument in value.arguments]):
        return _LINEAR[operation](*arguments)  # type: ignore[no-any-return]

    def entry(index: Any) -> Scalar:
        return _on_scalars(value, [one[index] if isinstance(one, Vector) else one for one in arguments])

    return Vector(space, {Computed(entry): 1.0})


def emit(program: Program, space: Space, read: Callable[[str], Emitted]) -> dict[str, Any]:
    """Each of the program's results. `read` gives an input by its name. Nothing is stored."""
    emitted: dict[int, Emitted] = {}
    for value in program.values:
        arguments = [emitted[argument.serial] for argument in value.arguments]
        emitted[value.serial] = read(value.detail) if value.operation == "input" else _emit(value, arguments, space)
    return {name: emitted[value.serial] for name, value in program.results.items()}
