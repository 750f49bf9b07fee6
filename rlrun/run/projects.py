"""Finding a stored run's code once the run, or its whole project, has been copied or moved."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, RunError
from rlrun.run.fingerprint import named_modules
from rlrun.run.record import Record


def _modules_in(folders: list[Path], names: set[str]) -> set[str]:
    found = set()
    for folder in folders:
        found |= {name for name in names if (folder / f"{name}.py").is_file() or any((folder / name).glob("*.py"))}
    return found


def import_path_here(config: RunConfig, run: Path) -> list[str]:
    """The same folders in the project that the run now lies in, or else in the working folder, if it has the code."""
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


@contextmanager
def offering_recorded_code(run: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, RunError) as error:
        absent = re.search(r"No module named '(\w+)", str(error))
        folder = Record(run).code_folder()
        if not (absent and _modules_in([folder], {absent[1]})):
            raise
        override = shlex.quote(f"import_path=[{json.dumps(str(folder), ensure_ascii=False)}]")
        offer = f"The run's record has a copy of {absent[1]}. If you trust the recorded code, add {override}"
        raise type(error)(f"{error}\n{offer}") from error
