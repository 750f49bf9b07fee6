"""Hydra's own settings. Each is applied or refused: none is passed over in silence."""

from collections.abc import Mapping, Sequence
from typing import Any

from rlrun.compose.overrides import Assignment
from rlrun.core.errors import InputError


def refuse_unused_settings(hydra: Mapping[str, Any], typed: Sequence[Assignment], mode: str) -> None:
    if hydra["job"]["chdir"] or hydra["callbacks"] or hydra["output_subdir"]:
        raise InputError(
            "rlrun lays out its own folders, so hydra.job.chdir, hydra.callbacks and hydra.output_subdir cannot be set."
        )
    for key in (item.key for item in typed):
        if mode == "sweep" and key == "hydra.run.dir":
            raise InputError("A sweep's folder is hydra.sweep.dir, not hydra.run.dir.")
        if mode == "run" and key.startswith(("hydra.sweep", "hydra/sweeper", "hydra.launcher", "hydra/launcher")):
            raise InputError(f"{key} is for sweeps: add -m. One run's folder is hydra.run.dir.")
