"""The base of every schema, its common field types, and the wording of its errors."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from rlrun.config.tree import with_texts
from rlrun.core.errors import InputError, MissingValueError, suggest


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number, not true or false")
    return value


Integer = Annotated[int, Field(lt=2**53), BeforeValidator(_not_a_flag)]
Real = Annotated[float, BeforeValidator(_not_a_flag)]
Count = Annotated[Integer, Field(ge=1)]
Natural = Annotated[Integer, Field(ge=0)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
FilePath = Annotated[str, AfterValidator(lambda text: str(Path(text).expanduser().absolute()))]
RANDOM = "random"


def names_function(player: str) -> bool:
    return bool(re.fullmatch(r"[\w.]+:[\w.]+", player))


def names_run(player: str) -> bool:
    return player != RANDOM and not names_function(player)


def as_player(text: str) -> str:
    """random, module:function, or else the path of a run or a checkpoint."""
    return str(Path(text).expanduser().absolute()) if names_run(text) else text


Player = Annotated[str, Field(min_length=1), AfterValidator(as_player)]


def built_in_or_importable(built_in: list[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in built_in and not re.fullmatch(r"[\w.]+[:.][\w.]+", name):
            raise ValueError(f"it should be a built-in name, or module:Class. {suggest(name, built_in).rstrip('.')}")
        return name

    return AfterValidator(check)


class Schema(BaseModel):
    # Deferred, so that a command builds validators only for the schemas that it uses.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, coerce_numbers_to_str=True
    )

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Each key with its default; a required one is null."""
        values = {}
        for name, field in cls.model_fields.items():
            value = None if field.is_required() else field.get_default(call_default_factory=True)
            values[field.alias or name] = value.model_dump() if isinstance(value, Schema) else value
        return values

    def plain(self) -> dict[str, Any]:
        """A copy in dicts and lists, with every value as it is."""
        return dict(with_texts(self.model_dump(by_alias=True)))


S = TypeVar("S", bound=Schema)


def _keys_at(schema: type[Schema], path: list[str]) -> list[str]:
    node = schema.defaults()
    for part in path:
        node = node.get(part) or {}
    return list(node)


def reason_of(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors, in words that can follow a key and its value."""
    return str(error["msg"]).removeprefix("Value error, ").replace("Input should", "it should")


def parse(schema: type[S], values: Any, prefix: str = "") -> S:
    """Check `values`; the error names each bad key as the user would type it."""
    if not isinstance(values, Mapping):
        raise InputError(f"{prefix.rstrip('.') or 'The config'} should hold keys and values, not {values!r}.")
    try:
        return schema.model_validate(values)
    except ValidationError as failure:
        problems: dict[str, str] = {}
        only_missing = True
        for error in failure.errors():
            path = [str(part) for part in error["loc"]]
            key = prefix + ".".join(path)
            reason = reason_of(error)
            if error["type"] == "extra_forbidden":
                hint = suggest(path[-1], _keys_at(schema, path[:-1]), key.removesuffix(path[-1]))
                problem = f"Unknown key {key}. {hint}"
            elif error["type"] == "missing" or (error["input"] is None and len(path) == 1):
                problem = f"{key} is required: add {key}=..."
            else:
                problem = f"{key}={error['input']}: {reason}." if path else f"{reason}."
            problems.setdefault(key, problem)
            only_missing &= problem.endswith("=...")
        raise (MissingValueError if only_missing else InputError)("\n".join(problems.values())) from None
