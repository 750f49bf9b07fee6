"""All that rlrun takes from Hydra's private modules.

The public `initialize` and `compose` keep their state in a global, take no `--config-dir`, and give launchers nothing.
"""

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path, get_args_parser

__all__ = [
    "Callbacks",
    "ConfigLoaderImpl",
    "FileConfigSource",
    "Hydra",
    "SourcesRegistry",
    "create_config_search_path",
    "get_args_parser",
]
