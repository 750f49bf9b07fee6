"""The arguments of commands that begin with a path."""

from pathlib import Path

from rlrun.cli.usage import COMMANDS
from rlrun.compose.overrides import Assignment, read_assignments, value_text
from rlrun.config.tree import escaped
from rlrun.core.errors import InputError, first_of
from rlrun.core.results import SWEEP_PLAN
from rlrun.run.projects import recorded_code


def existing_path(text: str) -> Path:
    path = Path(text).expanduser().absolute()
    if not path.exists():
        raise InputError(f"{text} does not exist.")
    return path


def path_and_overrides(command: str, arguments: list[str]) -> tuple[Path, list[Assignment]]:
    if not arguments:
        raise InputError(f"A folder is needed: {COMMANDS[command].synopsis}")
    path = existing_path(arguments[0])
    return path, read_assignments(arguments[1:] if command == "export" else spelling_out_code(arguments[1:], path))


def without_code(arguments: list[str]) -> tuple[list[str], bool]:
    """Also whether they ask for the recorded code."""
    choices = [argument for argument in arguments if argument.startswith("code=")]
    if unknown := first_of(set(choices) - {"code=recorded", "code=present"}):
        raise InputError(f"Unknown {unknown}. Valid: present, recorded.")
    return [argument for argument in arguments if argument not in choices], choices[-1:] == ["code=recorded"]


def spelling_out_code(arguments: list[str], run: Path) -> list[str]:
    """With `code=recorded` as the `import_path` that it stands for."""
    arguments, is_recorded = without_code(arguments)
    if not is_recorded:
        return arguments
    if (run / SWEEP_PLAN).is_file():
        raise InputError("For a sweep, code=recorded goes with `rlrun rerun`.")
    if any(argument.lstrip("+").startswith("import_path=") for argument in arguments):
        raise InputError("code=recorded takes the place of import_path. Give one of them.")
    folders = recorded_code([run.parent.parent if run.is_file() else run])
    return [*arguments, f"import_path={value_text(escaped(list(map(str, folders))))}"]
