"""A rule, run once on recording values: what each step makes of its memory."""

import hashlib
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rlrun.core.errors import InputError, explain_in_place, first_of, suggest
from rlrun.linear.declaration import Rule
from rlrun.linear.language import RuleError, Value, as_value

TRANSITION: tuple[str, ...] = ("x", "x_next", "reward", "gamma_next", "pi", "mu", "rho", "active", "xi_zero", "xi_max")
TRANSITION += ("gamma", "pi_last", "mu_last", "rho_last", "continuing")
"""The members of a rule's `t`, which docs/extending.md explains. The last five are of the step before."""
MOST_OPERATIONS = 2000


def given(name: str, is_vector: bool = False) -> Value:
    """`name` is as a rule writes it: m.z, t.x or p.alpha."""
    return Value("input", (), is_vector, name)


def made_of(results: Iterable[Value]) -> list[Value]:
    """Every value that they need, each after its arguments."""
    found, waiting = dict[int, Value](), list(results)
    while waiting:
        if (value := waiting.pop()).serial not in found:
            found[value.serial] = value
            waiting += value.arguments
    return [found[serial] for serial in sorted(found)]


@dataclass(frozen=True, eq=False)
class Program:
    vectors: dict[str, Value]
    scalars: dict[str, Value]
    """The new value of each."""
    outer: tuple[Value, Value] | None = None
    """For least squares: the vectors whose outer product A gains."""

    @property
    def results(self) -> dict[str, Value]:
        return self.vectors | self.scalars | dict(zip(("A left", "A right"), self.outer or (), strict=False))

    @cached_property
    def values(self) -> list[Value]:
        return made_of(self.results.values())

    @cached_property
    def parameters(self) -> list[str]:
        """Those that it reads."""
        names = {value.detail for value in self.values if value.operation == "input"}
        return sorted(name[2:] for name in names if name.startswith("p."))

    def rewritten(self, change: Callable[[Value, list[Value]], Value | None]) -> "Program":
        """`change` takes a value and its rewritten arguments, and gives another, or None to keep its operation."""
        made: dict[int, Value] = {}
        for value in self.values:
            arguments = [made[argument.serial] for argument in value.arguments]
            same = Value(value.operation, tuple(arguments), value.is_vector, value.detail)
            changed = change(value, arguments)
            made[value.serial] = same if changed is None else changed
        vectors = {name: made[value.serial] for name, value in self.vectors.items()}
        return Program(vectors, {name: made[value.serial] for name, value in self.scalars.items()})

    @cached_property
    def digest(self) -> str:
        """Of its arithmetic, so it follows all that the rule calls, and no comment."""
        places = {value.serial: place for place, value in enumerate(self.values)}
        lines = [(one.operation, one.detail, [places[part.serial] for part in one.arguments]) for one in self.values]
        results = [(name, name in self.vectors, places[value.serial]) for name, value in self.results.items()]
        return hashlib.sha256(repr((lines, results)).encode()).hexdigest()[:16]


class _Names:
    """The `t` or the `p` of a rule."""

    _values: dict[str, Any]

    def __init__(self, letter: str, values: dict[str, Any], cure: str = "") -> None:
        vars(self).update(_letter=letter, _values=values, _cure=cure)

    def __getattr__(self, name: str) -> Any:
        if name not in self._values:
            raise RuleError(f"There is no {self._letter}.{name}. {suggest(name, self._values)} {self._cure}".strip())
        return self._values[name]

    def __setattr__(self, name: str, value: Any) -> None:
        raise RuleError(f"{self._letter}.{name} cannot be assigned. Keep what changes in m, or in a local variable.")


class _Memory(_Names):
    def __setattr__(self, name: str, value: Any) -> None:
        old, new = getattr(self, name), as_value(value)
        if new.is_vector and not old.is_vector:
            raise RuleError(f"m.{name} is declared in scalars=, but is given a vector. Declare it in vectors=.")
        self._values[name] = new if new.is_vector == old.is_vector else Value("spread", (new,), True)


class _Gathering:
    outer: tuple[Value, Value] | None = None

    def add_outer(self, left: Value, right: Value) -> None:
        self.outer = left, right


def _run(rule: Rule) -> Program:
    memory: dict[str, Any] = {name: given(f"m.{name}", name in rule.vectors) for name in rule.vectors + rule.scalars}
    matrix = _Gathering()
    memory |= {"A": matrix} if rule.least_squares else {}
    returned: Any = rule.update(
        _Memory("m", memory, "Declare it in @rlrun.rule(vectors=...) or scalars=."),
        _Names("t", {name: given(f"t.{name}", name in ("x", "x_next")) for name in TRANSITION}),
        _Names("p", {name: given(f"p.{name}") for name in rule.parameters}, "Give its default to @rlrun.rule."),
    )
    if returned is not None:
        raise RuleError("It returns a value. A rule assigns to m, as in m.w += ...")
    vectors = {name: memory[name] for name in rule.vectors}
    return Program(vectors, {name: memory[name] for name in rule.scalars}, matrix.outer)


def _place_of(error: RuleError) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not Path(frame.filename).is_relative_to(Path(__file__).parents[1])]
    return "".join(f" ({frame.filename}, line {frame.lineno}: {frame.line})" for frame in own[-1:])


def _check(rule: Rule, program: Program) -> None:
    if _run(rule).digest != program.digest:
        raise RuleError(
            "It gave other arithmetic when run again. A rule runs once, to be compiled, so it cannot draw random "
            "numbers or count in Python. Keep what changes in m."
        )
    if program.vectors["w"].detail == "m.w" and not rule.least_squares:
        raise RuleError("It never changes m.w.")
    if (name := first_of(rule.parameters.keys() - set(program.parameters))) is not None:
        raise RuleError(f"Its parameter {name} has no effect on m. Use p.{name}, or leave it out of @rlrun.rule.")
    if len(program.values) > MOST_OPERATIONS:
        raise RuleError(f"It has {len(program.values):,} operations; the limit is {MOST_OPERATIONS:,}.")


def trace(rule: Rule, setting: str) -> Program:
    """`setting` names the rule to the user."""
    try:
        program = _run(rule)
        _check(rule, program)
    except RuleError as error:
        raise InputError(f"{setting}{_place_of(error)}: {error}") from None
    except Exception as error:
        raise InputError(f"{setting} failed. {explain_in_place(error)}") from error
    return program
