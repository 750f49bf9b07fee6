"""Finding a stored run's code once the run, or its whole project, has been copied or moved."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, RunError
from rlrun.core.imports import is_recorded
from rlrun.run.fingerprint import named_modules
from rlrun.run.record import Record


def _modules_in(folders: list[Path], names: set[str]) -> set[str]:
    found = set()
    for folder in folders:
        found |= {name for name in names if (folder / f"{name}.py").is_file() or any((folder / name).glob("*.py"))}
    return found


def import_path_here(config: RunConfig, run: Path) -> list[str]:
    """The same folders in the project that the run now lies in, or else in the working folder, if it has the code."""
    if any(is_recorded(folder) and Path(folder).is_dir() for folder in config.import_path):
        return config.import_path
    values = [config.env.plain(), config.eval.env, config.agent.plain()]
    names = {module.partition(".")[0] for module in named_modules(values)}
    stored = [Path(folder) for folder in config.import_path]
    record = Record(run)
    needed = _modules_in(stored, names)
    for project in filter(None, (record.project, Path.cwd())):
        relative = [os.path.relpath(folder, record.working_folder) for folder in stored]
        moved = [Path(os.path.normpath(project / name)) for name in relative]
        # A checkpoint by itself does not say which of its folders was the working one.
        moved = moved if record.is_kept else [project]
        if (found := _modules_in(moved, names)) and found >= needed:
            others = [old for old, new in zip(stored, moved, strict=False) if not new.is_dir()]
            kept = [*filter(Path.is_dir, moved), *(others if record.is_kept else stored)]
            return list(dict.fromkeys(map(str, kept)))
    return config.import_path


def recorded_code(runs: Iterable[Path]) -> list[Path]:
    """The folder that has the latest copies of each run's modules."""
    return [folder for run in runs if (folder := Record(run).code_folder()).is_dir()]


@contextmanager
def offering_recorded_code(runs: Iterable[Path]) -> Iterator[None]:
    try:
        yield
    except (InputError, RunError) as error:
        absent = re.search(r"No module named '(\w+)", str(error))
        if not (absent and _modules_in(recorded_code(runs), {absent[1]})):
            raise
        offer = f"The record has a copy of {absent[1]}. If you trust the recorded code, add code=recorded"
        raise type(error)(f"{error}\n{offer}") from error
