"""A config folder whose files read the same with a byte-order mark, CRLF or trailing tabs."""

import re
from pathlib import Path

from hydra._internal.core_plugins import file_config_source
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from rlrun.core.errors import InputError
from rlrun.core.files import read_text
from rlrun.core.yaml_files import read_yaml


class TolerantConfigSource(file_config_source.FileConfigSource):
    @staticmethod
    def scheme() -> str:
        return "rlrun"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path) / self._normalize_file_name(config_path)
        values = read_yaml(path)
        if not isinstance(values, dict | None):
            raise InputError(f"{path} should hold keys and values.")
        # Hydra would miss a directive that follows a comment or a `---`.
        header = self._get_header_dict("\n".join(re.findall(r"^# *@package.*", read_text(path), re.MULTILINE)))
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", OmegaConf.create(values or {}), header)
