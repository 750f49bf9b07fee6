"""Finding users' own modules."""

import gc
import importlib.util
import os
import pkgutil
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlrun.core.caller import adopt_definitions
from rlrun.core.errors import InputError, explain_in_place

_NOT_USERS = tuple(f"{Path(folder)}{os.sep}" for folder in (sysconfig.get_path("stdlib"), Path(__file__).parent.parent))


def extend_import_path(folders: Iterable[str]) -> None:
    """Appended, so that a stray file cannot shadow an installed package. But a record's copies shadow today's code."""
    for folder in folders:
        if folder not in sys.path:
            sys.path.insert(0 if is_recorded(folder) else len(sys.path), folder)


def is_recorded(folder: str) -> bool:
    return Path(folder).match("record/[0-9]*/code")


def is_installed(path: Path) -> bool:
    """True for what belongs to Python, to an installed package or to rlrun, and so is not the user's own code."""
    is_packaged = "site-packages" in path.parts or "dist-packages" in path.parts
    return is_packaged or f"{path.absolute()}{os.sep}".startswith(_NOT_USERS)


def import_object(name: str, key: str, value: str | None = None) -> Any:
    """`package.module.name`, `package.module:name` or `package.module:`. `key=value` is the setting that named it."""
    try:
        adopt_definitions()
        return pkgutil.resolve_name(name if ":" in name else _with_colon(name))
    except Exception as error:
        raise InputError(f"{key}={value or name} cannot be imported. {explain_in_place(error)}") from error


def _with_colon(name: str) -> str:
    """pkgutil would take a failed import inside a submodule for the lack of one."""
    parts, count = name.split("."), 1
    while count < len(parts) and hasattr(importlib.import_module(".".join(parts[:count])), "__path__"):
        if not importlib.util.find_spec(".".join(parts[: count + 1])):
            break
        count += 1
    return f"{'.'.join(parts[:count])}:{'.'.join(parts[count:])}"


@contextmanager
def without_collections() -> Iterator[None]:
    """For importing a framework, whose many lasting objects the garbage collector would scan again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # Straight into the oldest generation, without a scan.
            gc.freeze()
            gc.unfreeze()
            gc.enable()
