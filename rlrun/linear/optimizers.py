"""Adagrad, Adam and a falling step size, as changes to any rule's arithmetic."""

from collections.abc import Callable

from rlrun.core.errors import InputError
from rlrun.linear.language import Value, apply, as_value, where
from rlrun.linear.program import Program, given, made_of

Line = tuple[Value | None, Value | None]
"""An offset and a slope; None is zero."""


class _NotLinearError(Exception):
    pass


def _combined(operation: str, first: Value | None, second: Value | None) -> Value | None:
    if first is not None and second is not None:
        return apply(operation, first, second)
    if operation in ("add", "sub"):
        return first if second is None else second if operation == "add" else -second
    return None


def _as_line(result: Value, name: str) -> Line:
    """`result` as offset + slope × the input called `name`."""
    lines: dict[int, Line] = {}
    for value in made_of([result]):
        arguments, operation = [lines[argument.serial] for argument in value.arguments], value.operation
        sloped = [slope is not None for _, slope in arguments]
        if value.detail == name:
            lines[value.serial] = None, as_value(1)
        elif not any(sloped):
            lines[value.serial] = value, None
        elif operation in ("add", "sub"):
            offsets, slopes = zip(*arguments, strict=True)
            lines[value.serial] = _combined(operation, *offsets), _combined(operation, *slopes)
        elif (operation in ("mul", "dot") and not all(sloped)) or (operation == "div" and not sloped[1]):
            (offset, slope), (factor, _) = arguments if sloped[0] else arguments[::-1]
            lines[value.serial] = _combined(operation, offset, factor), _combined(operation, slope, factor)
        else:
            raise _NotLinearError
    return lines[result.serial]


def _descents(program: Program) -> dict[str, tuple[Value, Value]]:
    """For each vector that gains a step size times a direction: those two."""
    descents = {}
    for name, result in program.results.items():
        offset, direction = _as_line(result, "p.alpha")
        if direction is None:
            continue
        if name not in program.vectors or offset is None or offset.detail != f"m.{name}":
            raise _NotLinearError
        descents[name] = given("p.alpha"), direction
        try:
            rest, without_eta = _as_line(direction, "p.eta")
        except _NotLinearError:
            continue
        if rest is None and without_eta is not None:
            descents[name] = given("p.alpha") * given("p.eta"), without_eta
    return descents


def with_optimizer(program: Program, optimizer: str, setting: str) -> Program:
    """Each learned vector has statistics of its own, which stand still where the question is not active."""
    try:
        descents = _descents(program)
    except _NotLinearError:
        raise InputError(
            f"agent.optimizer={optimizer} needs a rule that adds alpha times a direction to its weights, "
            f"but in {setting} the step size lies deeper, as in a trace or a half step."
        ) from None
    if not descents:
        raise InputError(f"agent.optimizer={optimizer} needs a step size, alpha, and {setting} has none.")
    vectors, scalars = dict(program.vectors), dict(program.scalars)

    def keep(name: str, is_vector: bool, update: Callable[[Value], Value]) -> Value:
        old = given(f"m.{name}", is_vector)
        new = update(old)
        (vectors if is_vector else scalars)[name] = where(given("t.active"), new, old)
        return new

    def average(name: str, decay: Value, sample: Value) -> Value:
        """Adam's, with its bias corrected."""
        weight = keep(f"{name} weight", False, lambda old: decay * old + (1 - decay))
        return keep(name, True, lambda old: decay * old + (1 - decay) * sample) / weight

    def descend(name: str, step_size: Value, direction: Value) -> None:
        if optimizer == "adam":
            square = average(f"{name} square", given("p.adam_beta2"), direction * direction)
            direction = average(f"{name} mean", given("p.adam_beta1"), direction)
        else:
            square = keep(f"{name} square", True, lambda old: old + direction * direction)
        keep(name, True, lambda old: old + step_size * direction / (square.sqrt() + given("p.epsilon")))

    for name, descent in descents.items():
        descend(name, *descent)
    return Program(vectors, scalars, program.outer)


def with_decay(program: Program) -> Program:
    """After t updates, alpha is divided by 1 + t / `alpha_decay_steps`."""
    updates = given("m.updates made")
    alpha = given("p.alpha") / (1 + updates / given("p.alpha_decay_steps"))
    decayed = program.rewritten(lambda value, _: alpha if value.detail == "p.alpha" else None)
    return Program(decayed.vectors, decayed.scalars | {"updates made": updates + given("t.active")})
