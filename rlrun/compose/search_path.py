"""Setting Hydra up. Only this file and `source` use its private modules."""

from argparse import ArgumentParser
from importlib import resources
from pathlib import Path

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.types import HydraContext
from omegaconf import DictConfig

from rlrun.compose.source import TolerantConfigSource
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, warn
from rlrun.families.registry import KINDS

BUILT_IN = Path(str(resources.files("rlrun.conf")))
USER_SCHEME = f"{TolerantConfigSource.scheme()}://"


def argument_parser() -> ArgumentParser:
    parser = get_args_parser()
    parser.prog, parser.usage = "rlrun", "rlrun [-m] [KEY=VALUE ...]; see rlrun --help"
    return parser


def _store_schemas() -> None:
    store = ConfigStore.instance()
    run = {key: value for key, value in RunConfig.defaults().items() if key not in KINDS}
    store.store(group="schema", name="run", node=run)
    for group, schemas in KINDS.items():
        for kind, schema in schemas.items():
            store.store(group=f"schema/{group}", name=kind, node=schema.defaults() | {"kind": kind})


def shadowed_files(folder: Path) -> list[Path]:
    """The user's files, relative to `folder`, that Hydra would pass over for built-in ones."""
    names = (path.relative_to(BUILT_IN) for path in BUILT_IN.rglob("*.yaml"))
    return [] if folder.samefile(BUILT_IN) else [name for name in names if (folder / name).is_file()]


def open_hydra(config_dir: str | None) -> Hydra:
    version.setbase("1.3")
    search_path = create_config_search_path("pkg://rlrun.conf")
    if config_dir is not None:
        folder = Path(config_dir).expanduser().absolute()
        if not folder.is_dir():
            raise InputError(f"--config-dir {config_dir} is not a folder.")
        for name in shadowed_files(folder):
            warn(f"{folder / name} is shadowed by the built-in {name}, and is never read. Rename it.")
        for path in folder.glob("*/*.yml"):
            if (BUILT_IN / path.parent.name).is_dir():
                warn(f"{path} is never read: Hydra's files end in .yaml.")
        SourcesRegistry.instance().register(TolerantConfigSource)
        search_path.prepend("command-line", f"{USER_SCHEME}{folder}", SearchPathQuery(provider="schema"))
    _store_schemas()
    return Hydra("rlrun", ConfigLoaderImpl(search_path))


def context_of(loader: ConfigLoader, config: DictConfig) -> HydraContext:
    return HydraContext(loader, Callbacks(config))
