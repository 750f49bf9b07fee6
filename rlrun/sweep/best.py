"""A sweep's best point, as a checkpoint."""

from pathlib import Path

import numpy as np

from rlrun.compose.overrides import in_words
from rlrun.config import variables
from rlrun.core.errors import InputError
from rlrun.core.results import SWEEP_PLAN
from rlrun.core.secrets import public_values
from rlrun.registry import open_trainer
from rlrun.run.checkpoints import Checkpoint
from rlrun.run.folder import RunFolder
from rlrun.run.saved import open_checkpoint, starting_point
from rlrun.sweep.plan import folder_of
from rlrun.sweep.plan_file import read_plan
from rlrun.sweep.ranking import best_point


def _learned_again(folder: RunFolder, index: int) -> Checkpoint:
    """A fused job keeps no weights. Alone, a setting is quick to learn, and gives the same numbers."""
    config = folder.config_to_run(folder.config())
    setting = {key.removeprefix("agent."): values[index] for key, values in folder.settings().items()}
    config = config.model_copy(update={"agent": config.agent.model_copy(update=setting)})
    print(f"Learning again with {in_words(setting)}.", flush=True)
    with open_trainer(config) as trainer:
        if config.init_from:
            trainer.adopt(starting_point(config))
        trainer.advance(config.steps)
        return Checkpoint(config.steps, variables.for_storing(config.plain()), [], {}, trainer.state())


def open_run_or_best_point(path: Path, which: str) -> tuple[Checkpoint, RunFolder]:
    """`path` may also be a sweep, or a fused job that has finished."""
    if (path / SWEEP_PLAN).is_file():
        best = best_point(path, read_plan(path, to_resume=False))
        folder, index = folder_of(path, best.job), best.index
        print(f"The sweep's best point: {in_words(public_values(best.labels))}")
    else:
        folder = RunFolder(path)
        index = int(folder.curves(["best"]).get("best", np.array(-1))) if path.is_dir() else -1
    if index < 0 or not folder.settings():
        return open_checkpoint(folder.path, which)
    if which != "latest":
        raise InputError(f"checkpoint={which}: a fused sweep keeps no checkpoints, so only its end can be evaluated.")
    return _learned_again(folder, index), folder
