"""Sizes, and what can be refused before anything is compiled."""

from functools import lru_cache
from pathlib import Path

from rlrun.config.run import RunConfig
from rlrun.core.machine import require_memory
from rlrun.families.prediction.config import PredictionAgent, Stepped, TaskConfig
from rlrun.families.prediction.tasks.catalogue import load_problem
from rlrun.families.prediction.tasks.task import Task

CHUNK_BYTES = 2**28
CHUNK_SETTINGS = 2048


def _bytes_per_setting(config: RunConfig, task: Task) -> int:
    """An upper bound: four vectors, or a matrix too, for each run and question."""
    assert isinstance(config.agent, PredictionAgent) and config.runs
    features: int = task.features_sf.shape[1]
    rows = 4 * features + 3 + (0 if isinstance(config.agent, Stepped) else 4 * features**2)
    return 8 * (config.runs * len(task.target_ksa) * rows + config.agent.bins)


def check_sizes(config: RunConfig, task: Task) -> None:
    states, features = task.features_sf.shape
    per_run = 8 * (len(task.target_ksa) + 3) * (states + features) * features + 8192
    size = 8 * _bytes_per_setting(config, task) + per_run * (config.runs or 1)
    require_memory(size, "The learners", "Lower runs or agent.bins, or use fewer features.")


@lru_cache(maxsize=4)
def _load(env: TaskConfig, steps: int, *file_versions: object) -> Task:
    return load_problem(env, steps)[0]


def _task(config: RunConfig) -> Task:
    files = [Path(path).stat() for path in config.input_files().values() if Path(path).is_file()]
    return _load(config.env, config.steps, *((file.st_mtime_ns, file.st_size) for file in files))


def check(config: RunConfig) -> None:
    check_sizes(config, _task(config))


def settings_per_chunk(config: RunConfig) -> int:
    """The same on every machine, so that a sweep can move between them."""
    return max(1, min(CHUNK_SETTINGS, CHUNK_BYTES // _bytes_per_setting(config, _task(config))))
