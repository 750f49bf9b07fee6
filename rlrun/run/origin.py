"""Where a run's config came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlrun.core.caller import COMMAND

SEED, FOLDER, JOB = "${seed}", "${hydra:runtime.output_dir}", "${hydra:job.num}"
DependentValue = tuple[list[Any], str]
"""The route to a value, and its text with some interpolations left open."""


@dataclass
class Origin:
    overrides: list[str]
    choices: dict[str, str]
    """The names of the agent, the env and the buffer."""
    sources: dict[str, Path] = field(default_factory=dict)
    """Where to read each input file, by key: the original, or a copy that a sweep or an earlier run keeps."""
    dependent: list[DependentValue] = field(default_factory=list)
    """The values that depend on the run's `SEED` or `FOLDER`, and in a rerun on the new run's."""
    per_run: list[DependentValue] = field(default_factory=list)
    """Those, and any that depend on its `JOB`, and `init_from`. None of them makes seeds into separate settings."""
    config_files: list[str] = field(default_factory=list)
    command: str = field(default_factory=COMMAND.get)
    working_folder: str = ""
    """If not the present one."""
    place: str | None = None
    """For a sweep's job, which may begin after the sweep has moved: where it would lie in the working folder."""
    shared: bool = False
    """True if the sources never change, so that the run may link to them."""
