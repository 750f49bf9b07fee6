"""Setting Hydra up: where config files are looked for, and the schemas that they build on."""

from argparse import ArgumentParser
from collections.abc import Sequence
from functools import cache
from importlib import util
from pathlib import Path

from hydra import version
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore

from rlrun.compose import internals
from rlrun.compose.source import UserConfigSource
from rlrun.config import variables
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, warn
from rlrun.core.imports import extend_import_path
from rlrun.registry import KINDS

_PACKAGE = Path(__file__).parent.parent
BUILT_IN = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.with_name("conf")
"""Inside an installed package, or beside a clone's, which `python -m` prefers at the top of the clone."""


def argument_parser() -> ArgumentParser:
    parser = internals.get_args_parser()
    parser.prog, parser.usage = "rlrun", "rlrun [-m] [KEY=VALUE ...]; see rlrun --help"
    return parser


@cache
def _store_schemas() -> None:
    store = ConfigStore.instance()
    run = {key: value for key, value in RunConfig.defaults().items() if key not in (*KINDS, variables.KEY)}
    store.store(group="schema", name="run", node=run)
    for group, schemas in KINDS.items():
        for kind, schema in schemas.items():
            store.store(group=f"schema/{group}", name=kind, node=schema.defaults() | {"kind": kind})


def shadowed_files(folder: Path) -> list[Path]:
    """The user's files, relative to `folder`, that Hydra would pass over for built-in ones."""
    names = (path.relative_to(BUILT_IN) for path in BUILT_IN.rglob("*.yaml"))
    return [] if folder.samefile(BUILT_IN) else [name for name in names if (folder / name).is_file()]


def warn_of_unread_files(folder: Path, primary: str | None) -> None:
    for name in shadowed_files(folder):
        if name != Path(f"{primary}.yaml"):
            cure = "Rename it, or add --config-name config." if name == Path("config.yaml") else "Rename it."
            warn(f"{folder / name} is shadowed by the built-in {name}, and is never read. {cure}")
    for path in folder.glob("*/*.yml"):
        if (BUILT_IN / path.parent.name).is_dir():
            warn(f"{path} is never read: Hydra's files end in .yaml.")


def _folders_named(entry: str) -> list[Path]:
    scheme, _, place = entry.rpartition("://")
    if scheme in ("", "file"):
        return [Path(place).expanduser().absolute()]
    if scheme != "pkg":
        raise InputError(f"hydra.searchpath has {entry}. Valid: a folder, file://FOLDER or pkg://PACKAGE.")
    extend_import_path([str(Path.cwd())])
    try:
        spec = util.find_spec(place.replace("/", "."))
    except (ImportError, ValueError):
        spec = None
    return [Path(folder) for folder in (spec and spec.submodule_search_locations) or []]


def searchpath_folders(entries: object) -> list[Path]:
    """What `hydra.searchpath` names. Hydra would read these folders itself, but not as the command line is read."""
    if not (isinstance(entries, list) and all(isinstance(entry, str) for entry in entries)):
        raise InputError(f"hydra.searchpath={entries} should be a list, such as [file://FOLDER,pkg://PACKAGE].")
    folders = []
    for entry in entries:
        if not (found := [folder for folder in _folders_named(entry) if folder.is_dir()]):
            warn(f"hydra.searchpath has {entry}, which is not there.")
        folders += found
    return folders


def open_hydra(folders: Sequence[Path] = ()) -> internals.Hydra:
    """The built-in files come first, then each folder's."""
    version.setbase("1.3")
    internals.SourcesRegistry.instance().register(UserConfigSource)
    search_path = internals.create_config_search_path(f"file://{BUILT_IN}")
    for folder in folders:
        path = f"{UserConfigSource.scheme()}://{folder}"
        search_path.prepend("command-line", path, SearchPathQuery(provider="schema"))
    _store_schemas()
    return internals.Hydra("rlrun", internals.ConfigLoaderImpl(search_path))
