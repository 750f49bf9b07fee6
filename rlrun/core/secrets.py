"""Keeping the values of environment variables out of text that others may read."""

import re
import shlex
from collections.abc import Mapping

SHORTEST = 5
"""A shorter value turns up in any text by chance, so it is sought only beside its name."""
_SETS_VARIABLES = re.compile(r"([+~]*(?:hydra\.job\.)?env_set\b[^=]*=).*", re.DOTALL)

_names: dict[str, str] = {}
"""The variable that gave each value which this command has met."""
_seen: dict[str, list[str]] = {}
"""The values that each stand-in has been asked to hide."""


def forget() -> None:
    _names.clear()
    _seen.clear()


def remember(variables: Mapping[str, str]) -> None:
    _names.update({value: name for name, value in variables.items() if value})


def reference(name: str) -> str:
    return f"${{oc.env:{name}}}"


def scrubbed(text: str) -> str:
    """With each remembered value replaced by the name of its variable, also where `repr` has escaped it."""
    for value in sorted(_names, key=len, reverse=True):
        name = _names[value]
        stand_in = reference(name)
        if len(value) >= SHORTEST:
            text = text.replace(value, stand_in).replace(repr(value)[1:-1], stand_in)
        else:
            beside_name = rf"(\b{re.escape(name)}['\"]?\s*[:=]\s*['\"]?){re.escape(value)}(?!\w)"
            text = re.sub(beside_name, rf"\g<1>{stand_in}", text)
    return text


def scrubbed_bytes(data: bytes) -> bytes:
    return scrubbed(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def numbered(stand_in: str, value: object) -> str:
    """For tables, where different values must look different. A hash would let a short value be guessed."""
    values = _seen.setdefault(stand_in, [])
    if repr(value) not in values:
        values.append(repr(value))
    number = values.index(repr(value)) + 1
    return stand_in if number == 1 else f"{stand_in}#{number}"


def public_values(flat: Mapping[str, object]) -> dict[str, object]:
    """For the values of a sweep's axes."""
    shown = dict(flat)
    for key, value in flat.items():
        if key.partition(".")[0] == "env_set":
            shown[key] = numbered(reference(key.removeprefix("env_set.")), value)
    return shown


def public_override(line: str) -> str:
    found = _SETS_VARIABLES.fullmatch(line)
    return found[1] + numbered(found[1], line).replace(found[1], "hidden") if found else line


def public_command(command: str) -> str:
    words = [_SETS_VARIABLES.sub(r"\1hidden", word) for word in shlex.split(command)]
    return shlex.join(map(scrubbed, words))
