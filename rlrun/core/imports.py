"""Finding users' own modules."""

import pkgutil
import sys
from collections.abc import Iterable
from typing import Any

from rlrun.core.errors import InputError, explain_in_place


def extend_import_path(folders: Iterable[str]) -> None:
    """Appended, so that a stray file cannot shadow an installed package."""
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def import_object(name: str, key: str) -> Any:
    """`package.module.name` or `package.module:name`; `key` is the setting that named it."""
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(f"{key}={name} cannot be imported. {explain_in_place(error)}") from error
