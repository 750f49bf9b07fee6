"""A folder of the user's config files, read as the command line is, however an editor saved them."""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.compose.internals import FileConfigSource
from rlrun.compose.overrides import AGENT_ALIASES
from rlrun.core.errors import InputError
from rlrun.core.files import read_text
from rlrun.core.yaml_files import read_config_yaml

COMPOSING: ContextVar[tuple[Mapping[str, str], bool]] = ContextVar("composing", default=({}, False))
"""Where each file's values will land, which Hydra does not tell a source; and whether the agent is a user's own."""


def _move(path: Path, source: dict[str, Any], name: str, agent: dict[str, Any]) -> None:
    if AGENT_ALIASES[name] in agent:
        raise InputError(f"{path} sets agent.{AGENT_ALIASES[name]} twice, once as {name}.")
    agent[AGENT_ALIASES[name]] = source.pop(name)


def spell_out(path: Path, values: dict[str, Any], package: str, is_custom: bool) -> None:
    """As each file is read, so that later files and the command line override the short names too."""
    short = [name for name in AGENT_ALIASES if name in values and not package]
    if short:
        values.setdefault("agent", {})
    agent = {"": values.get("agent"), "agent": values}.get(package)
    if not isinstance(agent, dict):
        return
    # A user's own trainer takes its keys as they are.
    if "lambda" in agent and not is_custom:
        _move(path, agent, "lambda", agent)
    for name in short:
        _move(path, values, name, agent)


def read_values(path: Path) -> dict[str, Any]:
    values = read_config_yaml(path)
    if not isinstance(values, dict | None):
        raise InputError(f"{path} should hold keys and values.")
    return values or {}


class UserConfigSource(FileConfigSource):
    @staticmethod
    def scheme() -> str:
        return "rlrun"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path) / self._normalize_file_name(config_path)
        values = read_values(path)
        # Hydra would miss a directive that follows a comment or a `---`.
        header = self._get_header_dict("\n".join(re.findall(r"^# *@package.*", read_text(path), re.MULTILINE)))
        packages, is_custom = COMPOSING.get()
        if (name := config_path.removesuffix(".yaml")) in packages:
            spell_out(path, values, packages[name], is_custom)
        try:
            return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", OmegaConf.create(values), header)
        except OmegaConfBaseException as error:
            raise InputError(f"{path}: {str(error).splitlines()[0]}") from error
