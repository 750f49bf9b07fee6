"""Opening what a run has saved."""

import os
from pathlib import Path
from typing import Any

from rlrun.config import variables
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, suggest, warn
from rlrun.core.results import SWEEP_PLAN
from rlrun.core.trainer import Policy
from rlrun.core.types import State
from rlrun.migrations.states import upgraded_state
from rlrun.registry import trusting
from rlrun.run.checkpoints import Checkpoint, read_checkpoint
from rlrun.run.folder import RunFolder
from rlrun.run.logs import read_metrics


def open_checkpoint(path: Path, which: str = "latest") -> tuple[Checkpoint, RunFolder]:
    """From a checkpoint file or a run's folder; also the folder that it belongs to, if it has not left it."""
    path = path.expanduser().absolute()
    if which not in ("latest", "best"):
        raise InputError(f"Unknown checkpoint={which}. {suggest(str(which), ['latest', 'best'])}")
    if path.is_file():
        found = read_checkpoint(path)
        if which == "best" and not found.is_best:
            raise InputError(f"{path.name} is not the best checkpoint. With checkpoint=best, name its run's folder.")
        return found, RunFolder(path.parent.parent if path.parent.name == "checkpoints" else path.parent)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if (path / SWEEP_PLAN).exists():
        raise InputError(f"{path} is a sweep. Name one of its runs: the folder column of results.csv has them.")
    folder = RunFolder(path.parent if path.name == "checkpoints" and not RunFolder(path).exists() else path)
    if which == "best":
        return _best_of(folder), folder
    if checkpoint := folder.checkpoints.latest():
        return checkpoint, folder
    raise InputError(f"{path} holds no checkpoint.")


def _best_of(folder: RunFolder) -> Checkpoint:
    if folder.checkpoints.best.exists():
        return read_checkpoint(folder.checkpoints.best)
    if read_metrics(folder.metrics):
        raise InputError(f"{folder.checkpoints.best} is lost. `rlrun resume` makes it again if it can.")
    raise InputError(f"{folder.path} has no best checkpoint: nothing was evaluated there.")


def starting_agent(init_from: str) -> dict[str, Any]:
    """The agent of the run that `init_from` names, in today's keys, with the list of its secrets."""
    source, folder = open_checkpoint(Path(init_from))
    values = folder.config_at(source).plain()
    return {key: values[key] for key in ("agent", variables.KEY)}


def stored_state(path: Path, which: str = "latest") -> tuple[RunConfig, State]:
    """A checkpoint's config and its trainer's state, in today's form."""
    checkpoint, folder = open_checkpoint(path, which)
    config = folder.config_at(checkpoint)
    return config, upgraded_state(config, checkpoint.trainer)


def starting_point(config: RunConfig) -> State:
    """The trainer's state that `init_from` names."""
    stored, state = stored_state(Path(str(config.init_from)))
    earlier = stored.agent
    if earlier.needs != config.agent.needs:
        raise InputError(f"init_from={config.init_from} learned from {earlier.needs}, not from {config.agent.needs}.")
    if (normalized := getattr(earlier, "normalizes", None)) != getattr(config.agent, "normalizes", normalized):
        warn(
            f"init_from={config.init_from} learned from observations on another scale, so its weights will misread "
            "these. Leave out agent.normalize_observations."
        )
    return state


def load_policy(path: str | os.PathLike[str], which: str, trust_code: bool) -> Policy:
    config, state = stored_state(Path(path), which)
    with trusting(config, trust_code, "trust_code=True") as family:
        return family.policy(config, state)
