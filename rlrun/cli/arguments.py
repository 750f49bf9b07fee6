"""The arguments of commands that begin with a path."""

from pathlib import Path

from rlrun.cli.usage import COMMANDS
from rlrun.compose.overrides import Assignment, read_assignments
from rlrun.core.errors import InputError


def existing_path(text: str) -> Path:
    path = Path(text).expanduser().absolute()
    if not path.exists():
        raise InputError(f"{text} does not exist.")
    return path


def path_and_overrides(command: str, arguments: list[str]) -> tuple[Path, list[Assignment]]:
    if not arguments:
        raise InputError(f"A folder is needed: {COMMANDS[command].synopsis}")
    return existing_path(arguments[0]), read_assignments(arguments[1:])
