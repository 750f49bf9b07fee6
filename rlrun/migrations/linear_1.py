"""Format 1 read a task's YAML as version 1.1, in which 010 is eight, and passed over a trajectory's unknown keys."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlrun.core.errors import InputError
from rlrun.core.files import write_json, write_npz
from rlrun.core.yaml_files import read_stored_yaml, write_yaml
from rlrun.linear.tasks.files import TRAJECTORY_KEYS, read_tables

_WRITERS: dict[str, Any] = {".npz": write_npz, ".json": write_json, ".yaml": write_yaml, ".yml": write_yaml}


def _upgrade(path: Path) -> None:
    write = _WRITERS[path.suffix.lower()]
    today = read_tables(path)
    then = read_stored_yaml(path) if write is write_yaml else today
    known = TRAJECTORY_KEYS if "actions" in then else today
    then = {name: table for name, table in then.items() if name in known}
    if repr(then) != repr(today):
        shutil.copyfile(path, f"{path}.original")
        write(path, then)


def upgrade_inputs(folder: Path) -> None:
    """Rewrite the few of a folder's copies that would mean something else today. A second call changes nothing."""
    for path in list(folder.glob("inputs/**/*.*")):
        if path.suffix.lower() in _WRITERS:
            try:
                # A damaged file is named when the run reads it.
                with suppress(InputError):
                    _upgrade(path)
            except OSError as error:
                raise InputError(f"{path} must be converted. Copy {folder} to where you can write.") from error
