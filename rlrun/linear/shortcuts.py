"""Which of the kernel's shortcuts a rule allows. Each is proved from its arithmetic; in doubt, the answer is no."""

from typing import NamedTuple

from rlrun.linear.language import Value, as_value
from rlrun.linear.program import Program

_ZERO_WHEN_IDLE = ("p.alpha", "t.active", "t.pi", "t.rho", "t.gamma_next")
_ZERO_AFTER_IDLE = ("t.gamma", "t.continuing", "t.pi_last", "t.rho_last")


class _Known(NamedTuple):
    reads: frozenset[str] = frozenset()
    """The inputs that it depends on."""
    equals: str = ""
    """An input, or "0"."""
    is_finite: bool = True


_ZERO = _Known(equals="0")


def _known(value: Value, arguments: list[_Known]) -> _Known:
    operation, zeros = value.operation, [one == _ZERO for one in arguments]
    is_finite = all(one.is_finite for one in arguments)
    if operation == "where" and zeros[0]:
        return arguments[2]
    if operation in ("mul", "dot") and any(zeros) and is_finite:
        return _ZERO
    if operation in ("add", "sub") and zeros[1]:
        return arguments[0]
    if operation == "add" and zeros[0]:
        return arguments[1]
    if operation in ("abs", "sqrt", "sum", "max", "spread") and zeros[0]:
        return _ZERO
    if operation in ("lt", "gt", "ne", "at_most", "at_least") and all(zeros):
        return _ZERO
    if operation == "div" and zeros == [True, False] and is_finite:
        return _ZERO
    is_finite &= not (operation in ("div", "log") and zeros[-1]) and not (operation == "pow" and zeros[0])
    return _Known(frozenset().union(*(one.reads for one in arguments)), "", is_finite)


def _known_when(program: Program, zero: tuple[str, ...], at_one_feature: bool = False) -> dict[int, _Known]:
    """With `at_one_feature`, the vectors in `zero` may be anything at the others."""
    known: dict[int, _Known] = {}
    for value in program.values:
        if value.operation == "input":
            known[value.serial] = _ZERO if value.detail in zero else _Known(frozenset([value.detail]), value.detail)
        elif value.operation == "constant":
            known[value.serial] = _ZERO if value.detail == 0 else _Known()
        elif at_one_feature and not value.is_vector:
            known[value.serial] = _Known()
        else:
            known[value.serial] = _known(value, [known[argument.serial] for argument in value.arguments])
    return known


def _results_when(program: Program, zero: tuple[str, ...]) -> dict[str, _Known]:
    known = _known_when(program, zero)
    return {name: known[value.serial] for name, value in program.results.items()}


def off_target(program: Program) -> Program | None:
    """The shorter arithmetic of a step that the target policy never takes; None if that saves too little."""
    known = _known_when(program, ("t.pi", "t.rho"))

    def without_zeros(value: Value, arguments: list[Value]) -> Value | None:
        if known[value.serial] == _ZERO:
            return Value("spread", (as_value(0),), True) if value.is_vector else as_value(0)
        zeros = [known[argument.serial] == _ZERO for argument in value.arguments]
        if value.operation not in ("add", "sub") or sum(zeros) != 1:
            return None
        kept = arguments[zeros.index(False)]
        if kept.is_vector != value.is_vector:
            return None
        return -kept if value.operation == "sub" and zeros[0] else kept

    shorter = program.rewritten(without_zeros)
    return shorter if not program.outer and len(shorter.values) < 0.75 * len(program.values) else None


def can_skip_idle_steps(program: Program) -> bool:
    """Those where the question is not active and γ′ = 0. All that one changes must be forgotten by the next."""
    idle = _results_when(program, _ZERO_WHEN_IDLE)
    if program.outer and (idle["A left"] != _ZERO or idle["b"].equals != "m.b"):
        return False
    changed = {f"m.{name}" for name in program.vectors | program.scalars if idle[name].equals != f"m.{name}"}
    after = _results_when(program, _ZERO_AFTER_IDLE).values()
    is_forgotten = "m.w" not in changed and not any(one.reads & changed for one in after)
    return is_forgotten and all(one.is_finite for one in idle.values())


def traces_of(program: Program) -> list[str]:
    """The vectors that are forgotten where an episode begins."""
    read = {name for one in _results_when(program, ("t.gamma", "t.continuing")).values() for name in one.reads}
    return [name for name in program.vectors if name != "w" and f"m.{name}" not in read]


def can_skip_idle_features(program: Program) -> bool:
    """Those where x, x′ and every trace are zero. A step must leave them as they are, and add none of them up."""
    traces = traces_of(program)
    known = _known_when(program, ("t.x", "t.x_next", *(f"m.{name}" for name in traces)), at_one_feature=True)
    for value in program.values:
        has_zero = any(known[argument.serial] == _ZERO for argument in value.arguments)
        if value.operation == "max" or (value.operation in ("dot", "sum") and not has_zero):
            return False
    after = {name: known[value.serial].equals for name, value in program.vectors.items()}
    return all(equals == ("0" if name in traces else f"m.{name}") for name, equals in after.items())


def can_rotate(program: Program) -> bool:
    """True if it only adds, scales and dots vectors, and leaves alone the part of w that no features span."""
    share: dict[int, float | None] = {}
    """How much of w each vector holds; None if that varies."""
    for value in program.values:
        vectors = [share[argument.serial] for argument in value.arguments if argument.is_vector]
        match value.operation, vectors:
            case "input", _:
                share[value.serial] = float(value.detail == "m.w")
            case "add" | "sub", [first, second]:
                sign = 1 if value.operation == "add" else -1
                share[value.serial] = None if first is None or second is None else first + sign * second
            case "mul" | "div", [only] if value.operation == "mul" or value.arguments[0].is_vector:
                share[value.serial] = 0 if only == 0 else None
            case "where", [first, second] if not value.arguments[0].is_vector:
                share[value.serial] = first if first == second else None
            case "dot", [first, second] if 0 in (first, second):
                pass
            case _ if vectors or value.is_vector:
                return False
    return all(share[value.serial] == (name == "w") for name, value in program.results.items() if value.is_vector)
