"""Where a run's config came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlrun.core.caller import COMMAND

SEED, FOLDER = "${seed}", "${hydra:runtime.output_dir}"


@dataclass
class Origin:
    overrides: list[str]
    choices: dict[str, str]
    """The names of the agent, the env and the buffer."""
    sources: dict[str, Path] = field(default_factory=dict)
    """Where to read each input file, by key: the original, or a copy that a sweep or an earlier run keeps."""
    followers: list[tuple[list[Any], str]] = field(default_factory=list)
    """The values that follow the run's seed or folder: the route to each, and its text with `SEED` and `FOLDER` open.

    They do not make seeds into separate settings, and in a rerun they follow the new run's.
    """
    command: str = field(default_factory=COMMAND.get)
    working_folder: str = ""
    """If not the present one."""
    shared: bool = False
    """True if the sources never change, so that the run may link to them."""
