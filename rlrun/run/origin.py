"""Where a run's config came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlrun.core.caller import COMMAND

SEED, FOLDER, JOB = "${seed}", "${hydra:runtime.output_dir}", "${hydra:job.num}"
Follower = tuple[list[Any], str]
"""The route to a value, and its text with some interpolations left open."""


@dataclass
class Origin:
    overrides: list[str]
    choices: dict[str, str]
    """The names of the agent, the env and the buffer."""
    sources: dict[str, Path] = field(default_factory=dict)
    """Where to read each input file, by key: the original, or a copy that a sweep or an earlier run keeps."""
    followers: list[Follower] = field(default_factory=list)
    """The values that follow the run's `SEED` or `FOLDER`, and in a rerun follow the new run's."""
    per_run: list[Follower] = field(default_factory=list)
    """Those, and any that follow its `JOB`, and `init_from`. None of them makes seeds into separate settings."""
    config_files: list[str] = field(default_factory=list)
    command: str = field(default_factory=COMMAND.get)
    working_folder: str = ""
    """If not the present one."""
    place: str | None = None
    """For a sweep's job, which may begin after the sweep has moved: where it would lie in the working folder."""
    shared: bool = False
    """True if the sources never change, so that the run may link to them."""
