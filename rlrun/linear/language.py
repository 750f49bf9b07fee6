"""The values that rules are written with. They compute nothing: each records how it was made."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

import numpy as np

_serials = itertools.count()
_NUMPY = {
    **{name: name for name in ("sqrt", "exp", "log", "add")},
    **{"subtract": "sub", "multiply": "mul", "divide": "div", "power": "pow", "negative": "neg", "absolute": "abs"},
    **{"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "equal": "eq", "not_equal": "ne"},
    **{"minimum": "at_most", "maximum": "at_least", "matmul": "dot"},
}
_TRUTHS = ("lt", "le", "gt", "ge", "eq", "ne", "and", "or", "not")
_TOOLS = "+ - * / ** @, abs, comparisons, rlrun.where, .sqrt(), .exp(), .log(), .at_most(), .at_least(), .sum(), .max()"


class RuleError(Exception):
    """A rule does what the language cannot express. The message gives the cure."""


def _operator(name: str, flipped: bool = False) -> Callable[[Value, Any], Value]:
    return lambda self, other: apply(name, other, self) if flipped else apply(name, self, other)


def _refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise RuleError(message)

    return refuse


class Value:
    """A scalar or a vector of features. `operation` is "input" or "constant" for one that `detail` describes."""

    __slots__ = ("arguments", "detail", "is_vector", "operation", "serial")

    def __init__(self, operation: str, arguments: tuple[Value, ...], is_vector: bool, detail: Any = None) -> None:
        self.operation, self.arguments, self.is_vector, self.detail = operation, arguments, is_vector, detail
        self.serial = next(_serials)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __matmul__, __rmatmul__ = _operator("dot"), _operator("dot", True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = _operator("eq"), _operator("ne")  # type: ignore[assignment]
    __and__, __or__ = _operator("and"), _operator("or")
    at_most, at_least = _operator("at_most"), _operator("at_least")
    __hash__ = object.__hash__

    def __neg__(self) -> Value:
        return self * -1.0

    def __pos__(self) -> Value:
        return self

    copy = __pos__

    def __abs__(self) -> Value:
        return apply("abs", self)

    def __invert__(self) -> Value:
        return apply("not", self)

    def sqrt(self) -> Value:
        return apply("sqrt", self)

    def exp(self) -> Value:
        return apply("exp", self)

    def log(self) -> Value:
        return apply("log", self)

    def sum(self) -> Value:
        return apply("sum", self)

    def max(self) -> Value:
        return apply("max", self)

    __bool__ = _refusal(
        "A rule runs once, to be compiled, so it cannot branch: no if, while, and, or, not, min or max on its values. "
        "Write rlrun.where(condition, a, b), join conditions with & and |, or use a.at_most(b) and a.at_least(b)."
    )
    __float__ = __int__ = __index__ = __round__ = _refusal(
        f"A rule's values are not Python numbers, so math and float() cannot take them. Use {_TOOLS}."
    )
    __getitem__ = __setitem__ = __iter__ = __len__ = _refusal(
        "A rule cannot pick out or count features. Work on whole vectors, as in rlrun.where(t.x > 0, a, b) or v.sum()."
    )
    __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = _refusal(f"A rule has no % or //. It has {_TOOLS}.")
    __array__ = __array_function__ = _refusal(f"A rule's values are not NumPy arrays. Use {_TOOLS}.")

    def __array_ufunc__(self, function: np.ufunc, method: str, *arguments: Any, **options: Any) -> Value:
        if function.__name__ not in _NUMPY or method != "__call__" or options:
            raise RuleError(f"A rule cannot use np.{function.__name__}. It has {_TOOLS}.")
        return -self if function is np.negative else apply(_NUMPY[function.__name__], *arguments)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise RuleError(f"A rule's values have no .{name}. They have {_TOOLS}.")


def as_value(given: Any) -> Value:
    if isinstance(given, Value):
        return given
    if not isinstance(given, Real | np.bool_):
        raise RuleError(f"A rule works with its own values and plain numbers, not with a {type(given).__name__}.")
    return Value("constant", (), False, float(given))


def apply(operation: str, *given: Any) -> Value:
    arguments = tuple(map(as_value, given))
    if operation in ("dot", "sum", "max"):
        if not all(argument.is_vector for argument in arguments):
            raise RuleError(f"{'@' if operation == 'dot' else f'.{operation}()'} is for vectors. For scalars use *.")
        return Value(operation, arguments, False)
    if operation in ("and", "or", "not") and not all(argument.operation in _TRUTHS for argument in arguments):
        raise RuleError("&, | and ~ are for comparisons, each in brackets: (a > 0) & (b < 1).")
    return Value(operation, arguments, any(argument.is_vector for argument in arguments))


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    given = condition, if_true, if_false
    return apply("where", *given) if any(isinstance(one, Value) for one in given) else np.where(*given)
