"""Which of a config's values came from environment variables, and the config without them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from rlrun.config.schema import Schema
from rlrun.config.tree import Route, at, put, texts, with_texts
from rlrun.core import secrets
from rlrun.core.environment import MACHINE_VARIABLES
from rlrun.core.errors import InputError

KEY = "from_variables"


class Secret(Schema):
    route: list[Any]
    """The keys and indices that lead to the value."""
    text: str
    """The interpolation that gave the value, and that stands in for it."""
    variables: dict[str, str]
    """What that read. Outside `.hydra/`, the values are empty."""

    @property
    def key(self) -> str:
        return ".".join(map(str, self.route))

    @property
    def chooses_hardware(self) -> bool:
        return any(fnmatchcase(self.key, pattern) for pattern in MACHINE_VARIABLES)


def _is_free_form(route: Route) -> bool:
    """What is passed on to the user's code, and so could be anything."""
    return any(str(key).endswith(("kwargs", "wrappers")) for key in route)


def worth_hiding(values: Mapping[str, Any], found: list[Secret]) -> list[Secret]:
    """One of rlrun's own numbers, such as a seed, is no secret."""
    present = [secret for secret in found if at(values, secret.route) is not None]
    return [secret for secret in present if _is_free_form(tuple(secret.route)) or any(texts(at(values, secret.route)))]


def _repeats(values: Mapping[str, Any], known: list[Secret]) -> Iterator[Secret]:
    """The same text typed in another place, as by `env_set.KEY=$KEY env.kwargs.key=$KEY`."""
    variables = {name: value for secret in known for name, value in secret.variables.items()}
    for route, original in texts({key: value for key, value in values.items() if key != KEY}):
        is_known = any(list(route[: len(secret.route)]) == secret.route for secret in known)
        if is_known or not (_is_free_form(route) or route == ("label",)):
            continue
        text, used = original, {}
        for name, value in variables.items():
            if len(value) >= secrets.SHORTEST and value in text:
                text = text.replace(value, secrets.reference(name))
                used[name] = value
        if used:
            yield Secret(route=list(route), text=text, variables=used)


def secrets_in(values: Mapping[str, Any]) -> list[Secret]:
    found = [Secret(**entry) for entry in values.get(KEY, []) if entry["route"][0] != "env_set"]
    for name, value in values.get("env_set", {}).items():
        found.append(Secret(route=["env_set", name], text=secrets.reference(name), variables={name: value}))
    return [*found, *_repeats(values, [secret for secret in found if not secret.chooses_hardware])]


def remember(values: Mapping[str, Any]) -> None:
    """So that messages and logs can be scrubbed of them."""
    for secret in secrets_in(values):
        if not secret.chooses_hardware:
            secrets.remember(secret.variables)


def missing(values: Mapping[str, Any]) -> list[Secret]:
    """Those that still have their stand-ins, as in a checkpoint that has left its run."""
    return [secret for secret in secrets_in(values) if at(values, secret.route) == secret.text]


def refuse_missing(values: Mapping[str, Any], needed: Collection[str]) -> None:
    if absent := [secret for secret in missing(values) if secret.route[0] in needed]:
        names = dict.fromkeys(name for secret in absent for name in secret.variables)
        keys = [secret.key for secret in absent]
        raise InputError(
            f"This checkpoint needs the environment variables {', '.join(names)}, whose values only its run's "
            f".hydra folder keeps. Set them, or give these keys: {', '.join(keys)}."
        )


def _replaced(values: Mapping[str, Any], stand_in: Callable[[Secret], str]) -> dict[str, Any]:
    result: dict[str, Any] = with_texts(dict(values))
    for secret in secrets_in(values):
        put(result, secret.route, stand_in(secret))
    return result


def for_storing(values: Mapping[str, Any]) -> dict[str, Any]:
    """With enough to fill the values in again."""
    found = [secret for secret in secrets_in(values) if secret.route[0] != "env_set"]
    entries = [secret.plain() | {"variables": dict.fromkeys(secret.variables, "")} for secret in found]
    return _replaced(values, lambda secret: secret.text) | {KEY: entries}


def for_showing(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values that differ still differ."""
    shown = _replaced(values, lambda secret: secrets.numbered(secret.text, at(values, secret.route)))
    shown.pop(KEY, None)
    return shown
