"""From a config to its source of data; and sizes, so that what cannot fit is refused before anything is compiled."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.imports import extend_import_path
from rlrun.core.machine import require_memory
from rlrun.core.types import Array, State
from rlrun.linear.config import PredictionAgent
from rlrun.linear.env_config import StreamConfig, TaskConfig
from rlrun.linear.learner import program_for
from rlrun.linear.program import Program
from rlrun.linear.source import DataSource, Size
from rlrun.linear.stream import source as streams
from rlrun.linear.stream.log import read_log
from rlrun.linear.tasks import source as tasks
from rlrun.linear.tasks.catalogue import load_problem
from rlrun.linear.tasks.task import Task

CHUNK_BYTES = 2**28
CHUNK_SETTINGS = 2048


@dataclass(frozen=True)
class _Request:
    """So that the checks of a sweep's many points solve each task once."""

    env: TaskConfig = field(compare=False)
    identity: str
    budget: int
    in_episodes: bool


@lru_cache(maxsize=2)
def _problem(request: _Request) -> tuple[Task, Array | None]:
    return load_problem(request.env, request.budget, request.in_episodes)


class Problem:
    """A run's program and data, checked."""

    def __init__(self, config: RunConfig, scored: State | None = None) -> None:
        """`scored` is the state of the source whose weights are to be evaluated."""
        self._scored = scored
        assert isinstance(config.agent, PredictionAgent) and config.runs
        extend_import_path(config.import_path)
        self._config, self._agent, self._runs = config, config.agent, config.runs
        self.program: Program = program_for(config.agent)
        self.size, self.source_for = self._log() if isinstance(config.env, StreamConfig) else self._task()
        needed = self.size.fixed_bytes + 8 * self._bytes_per_setting
        require_memory(needed, "The learners", "Lower runs or agent.bins, or use fewer features.")

    def _task(self) -> tuple[Size, Callable[[Array], DataSource]]:
        config, env = self._config, self._config.env
        files = [Path(path).stat() for path in config.input_files().values() if Path(path).is_file()]
        versions = [(file.st_mtime_ns, file.st_size) for file in files]
        assert isinstance(env, TaskConfig)
        task, recorded_t = _problem(_Request(env, repr((env, versions)), config.steps, bool(config.episodes)))
        size = tasks.size_of(task, self.program, self._runs)
        return size, partial(tasks.TaskSource, config, task, recorded_t, self.program)

    def _log(self) -> tuple[Size, Callable[[Array], DataSource]]:
        config, in_episodes = self._config, bool(self._config.episodes)
        assert isinstance(config.env, StreamConfig)
        if self._scored is not None:
            log = read_log(config.env.model_copy(update={"holdout": 0})).unseen_by(*self._scored.get("learned", (0, 0)))
        else:
            log = read_log(config.env)
        if config.steps > (count := log.ends_x[: log.learned].sum() if in_episodes else log.learned):
            key, what = ("episodes", "episodes that end") if in_episodes else ("steps", "transitions")
            held = f" before the end that env.holdout={config.env.holdout:g} keeps back" * bool(config.env.holdout)
            raise InputError(f"{key}={config.steps} is more than the {count:,} {what} in {config.env.path}{held}.")
        log.refuse_unscorable()
        return streams.size_of(log), partial(streams.StreamSource, log, self.program, in_episodes=in_episodes)

    @property
    def _bytes_per_setting(self) -> int:
        """An upper bound: its memory, with room to solve for least squares, for each repetition and question."""
        program, agent, (questions, features, _) = self.program, self._agent, self.size
        rows = max(4, len(program.vectors)) * features + max(1, len(program.scalars)) + 2
        rows += 4 * features**2 * bool(program.outer)
        kept = 1 + self._runs * agent.keep_runs + questions * features * agent.keep_weights
        return 8 * (self._runs * questions * rows + agent.bins * kept)

    @property
    def settings_per_job(self) -> int:
        """The same on every machine, so that a sweep can move between them."""
        return max(1, min(CHUNK_SETTINGS, CHUNK_BYTES // self._bytes_per_setting))
