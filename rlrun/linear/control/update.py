"""A rule's arithmetic as loops over the features that are awake, for Numba to compile."""

from collections.abc import Iterable, Iterator

from rlrun.linear.emission import COMPARISONS
from rlrun.linear.language import Value
from rlrun.linear.program import Program
from rlrun.linear.shortcuts import traces_of

ARGUMENTS = "name, awake_vs, count, scalar_m, parameter_p, reward, gamma, gamma_next, listing"
"""`awake_vs` has a row for each vector, then for x and x′. Those two are also in `listing`, by slot and by
value: x as its first list, and x′ as the sum of the rest."""
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**"}
_FORMS = {
    **{name: f"{{}} {sign} {{}}" for name, sign in _SIGNS.items()},
    **{name: f"1.0 if {{}} {sign} {{}} else 0.0" for name, sign in COMPARISONS.items()},
    **{name: f"np.{name}({{}})" for name in ("sqrt", "exp", "log", "abs")},
    **dict.fromkeys(("at_least", "or"), "np.maximum({}, {})"),
    **dict.fromkeys(("spread", "sum", "max"), "{}"),
    **dict.fromkeys(("and", "dot"), "{} * {}"),
    "at_most": "np.minimum({}, {})",
    "where": "{1} if {0} != 0 else {2}",
    "not": "1.0 - {}",
}
_OF_THE_STEP = {
    "t.reward": "reward",
    "t.gamma": "gamma",
    "t.gamma_next": "gamma_next",
    "t.continuing": "1.0 * (gamma > 0)",
}
"""The rest of `t` is 1: the action is part of x, so no chance or ratio applies to the step."""
_LISTED = {"t.x": "range(1)", "t.x_next": "range(1, lists)"}


def rows_of(program: Program) -> list[str]:
    """w, the other vectors that last, and then the traces."""
    traces = traces_of(program)
    return [name for name in program.vectors if name not in traces] + traces


def _over_listed(name: str, statements: list[str]) -> Iterator[str]:
    yield from (f"for one in {_LISTED[name]}:", "    for e in range(listed):", "        i = slot_ln[one, e]")
    yield from (f"    {statement}" for statement in statements)


class _Writer:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._names = {value.serial: f"v{number}" for number, value in enumerate(program.values)}
        self._rows = [*(f"m.{name}" for name in rows_of(program)), *_LISTED]
        self._inputs = _OF_THE_STEP | {name: f"awake_vs[{row}, i]" for row, name in enumerate(self._rows)}
        self._inputs |= {f"m.{name}": f"scalar_m[{place}]" for place, name in enumerate(program.scalars)}
        self._inputs |= {f"p.{name}": f"parameter_p[{place}]" for place, name in enumerate(program.parameters)}
        self.spread: set[str] = set()
        """Which of x and x′ are read from their rows."""

    def _expression(self, value: Value) -> str:
        if value.operation == "constant":
            return repr(value.detail)
        if value.operation == "input":
            self.spread |= {value.detail}.intersection(_LISTED)
            return self._inputs.get(value.detail, "1.0")
        return _FORMS[value.operation].format(*(self._names[argument.serial] for argument in value.arguments))

    def _entries(self, vectors: Iterable[Value]) -> Iterator[str]:
        """The statements that give these at the slot i."""
        needed = {vector.serial for vector in vectors}
        for value in reversed(self._program.values):
            if value.serial in needed:
                needed |= {argument.serial for argument in value.arguments if argument.is_vector}
        for value in self._program.values:
            if value.serial in needed:
                yield f"    {self._names[value.serial]} = {self._expression(value)}"

    def _total(self, value: Value) -> Iterator[str]:
        total = self._names[value.serial]
        yield f"{total} = {'-inf' if value.operation == 'max' else 0.0}"
        for listed, other in (value.arguments, value.arguments[::-1]) if value.operation == "dot" else ():
            if listed.detail in _LISTED:
                term = f"    {total} += value_ln[one, e] * {self._names[other.serial]}"
                yield from _over_listed(listed.detail, [*self._entries([other]), term])
                return
        term = self._expression(value)
        yield from ("for i in range(count):", *self._entries(value.arguments))
        yield f"    {total} = {'np.maximum' if value.operation == 'max' else 'plus'}({total}, {term})"

    def _arithmetic(self) -> Iterator[str]:
        program = self._program
        for value in program.values:
            if value.operation in ("dot", "sum", "max"):
                yield from self._total(value)
            elif not value.is_vector:
                yield f"{self._names[value.serial]} = {self._expression(value)}"
        yield from ("for i in range(count):", *self._entries(program.vectors.values()))
        for name, value in (program.vectors | program.scalars).items():
            yield f"{'    ' * value.is_vector}{self._inputs[f'm.{name}']} = {self._names[value.serial]}"

    def _for_listed(self, assignment: str) -> Iterator[str]:
        for name in sorted(self.spread):
            yield from _over_listed(name, [f"    {self._inputs[name]} {assignment}"])

    def source(self) -> str:
        arithmetic = list(self._arithmetic())
        lines = [*self._for_listed("+= value_ln[one, e]"), *arithmetic, *self._for_listed("= 0.0")]
        return "\n    ".join([f"def update({ARGUMENTS}):", "slot_ln, value_ln, lists, listed = listing", *lines])


def source_of(program: Program) -> str:
    """Only numbers and names of rlrun's own go into it."""
    return _Writer(program).source()
