"""Sizes, and what can be refused before anything is compiled."""

from functools import lru_cache
from pathlib import Path

from rlrun.config.run import RunConfig
from rlrun.core.imports import extend_import_path
from rlrun.core.machine import require_memory
from rlrun.families.prediction.config import PredictionAgent, TaskConfig
from rlrun.families.prediction.learner import program_for
from rlrun.families.prediction.program import Program
from rlrun.families.prediction.tasks.catalogue import load_problem
from rlrun.families.prediction.tasks.task import Task

CHUNK_BYTES = 2**28
CHUNK_SETTINGS = 2048


def _bytes_per_setting(config: RunConfig, program: Program, task: Task) -> int:
    """An upper bound: its memory, with room to solve for least squares, for each run and question."""
    assert isinstance(config.agent, PredictionAgent) and config.runs
    features: int = task.features_sf.shape[1]
    rows = (
        max(4, len(program.vectors)) * features
        + max(1, len(program.scalars))
        + 2
        + 4 * features**2 * bool(program.outer)
    )
    return 8 * (config.runs * len(task.target_ksa) * rows + config.agent.bins)


def check_sizes(config: RunConfig, program: Program, task: Task) -> None:
    states, features = task.features_sf.shape
    per_run = 8 * (len(task.target_ksa) + 3) * (states + features) * features + 8192
    size = 8 * _bytes_per_setting(config, program, task) + per_run * (config.runs or 1)
    require_memory(size, "The learners", "Lower runs or agent.bins, or use fewer features.")


@lru_cache(maxsize=4)
def _load(env: TaskConfig, steps: int, *file_versions: object) -> Task:
    return load_problem(env, steps)[0]


def _task(config: RunConfig) -> Task:
    files = [Path(path).stat() for path in config.input_files().values() if Path(path).is_file()]
    return _load(config.env, config.steps, *((file.st_mtime_ns, file.st_size) for file in files))


def _program(config: RunConfig) -> Program:
    assert isinstance(config.agent, PredictionAgent)
    extend_import_path(config.import_path)
    return program_for(config.agent)


def check(config: RunConfig) -> None:
    check_sizes(config, _program(config), _task(config))


def settings_per_chunk(config: RunConfig) -> int:
    """The same on every machine, so that a sweep can move between them."""
    return max(1, min(CHUNK_SETTINGS, CHUNK_BYTES // _bytes_per_setting(config, _program(config), _task(config))))
