"""Linear prediction, as the rest of rlrun sees it."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rlrun.config.groups import PREDICTIONS, Chosen
from rlrun.config.run import RunConfig
from rlrun.config.schema import parse
from rlrun.core.errors import InputError
from rlrun.core.trainer import Policy, Recording, Trainer
from rlrun.core.types import Metrics, State
from rlrun.families.base import Family, Settings
from rlrun.linear.config import LEARNERS, UsersRule
from rlrun.linear.env_config import TASKS, PredictionEnv, StreamConfig

if TYPE_CHECKING:
    from rlrun.analysis.parts import ReportStyle, Section
    from rlrun.analysis.runs import Run


def _if_log(kind: str, then: object, otherwise: object) -> object:
    return then if kind == "stream" else otherwise


def _steps_of(source: dict[str, Any] | str | None, otherwise: int, episodes: object = None) -> object:
    """`source` is a log's env, or the path of a trajectory."""
    if episodes is not None or source is None:
        return otherwise if episodes is None else episodes
    if isinstance(source, dict):
        from rlrun.linear.stream.log import read_log

        return read_log(parse(StreamConfig, source, "env.")).learned
    from rlrun.linear.tasks.files import read_trajectory

    return len(read_trajectory(Path(source).expanduser()).actions)


def _eval_every(steps: object, otherwise: int | None, episodes: object) -> int:
    """A hundredth of a budget in episodes, or of one that has no usual length."""
    if otherwise and episodes is None:
        return otherwise
    return max(1, int(steps // 100)) if isinstance(steps, int | float) else 1


def _fifth_of(steps: object, least: int, most: int) -> int:
    """A bad `steps` is left for the schema to refuse."""
    return int(min(max(least, steps // 5), most)) if isinstance(steps, int | float) else least


class FusingFamily(Family):
    """What prediction and control share: rules, repetitions, and many settings in one job."""

    plays_episodes = False

    def preload(self) -> None:
        from rlrun.core.jit import warm_up

        warm_up()

    def search_space(self, config: RunConfig) -> Mapping[str, Any]:
        from rlrun.linear.learner import search_space_of

        return search_space_of(getattr(config.agent, "rule", config.agent.kind), config.agent.search_space)

    def file_content(self, key: str, path: Path) -> bytes:
        from rlrun.linear.tasks.files import table_bytes

        return table_bytes(path)

    def report(self, title: str, runs: "list[Run]", look: "ReportStyle") -> "Section":
        from rlrun.linear.report.section import linear_section

        return linear_section(title, runs, look)

    def draw_sweep(self, sweep: Path, runs: "list[Run]") -> None:
        from rlrun.linear.report.endings import draw_sweep

        draw_sweep(sweep, runs)


class LinearFamily(FusingFamily):
    name = "linear"
    title = "Prediction"
    serves = PREDICTIONS
    schemas: ClassVar = {"agent": LEARNERS, "env": TASKS}
    default_agent, default_env = "td", "collision"
    baselines = tuple(name for name in LEARNERS if name != "rule")
    resolvers: ClassVar = {"steps_of": _steps_of, "if_log": _if_log, "eval_every": _eval_every, "fifth_of": _fifth_of}

    def refuse_conflicts(self, config: RunConfig) -> None:
        super().refuse_conflicts(config)
        assert isinstance(config.env, PredictionEnv)
        if config.eval.env:
            raise InputError("eval.env needs episodes to play; the error of prediction is computed exactly.")
        if config.score(metric := config.env.metric, False) != (metric, False):
            raise InputError(f"This task is scored by {metric}, an error. Leave out eval.metric and eval.maximize.")
        if isinstance(config.env, StreamConfig) and config.runs != 1:
            raise InputError(f"runs={config.runs}: a log is one trajectory, so every run would be the same.")

    def check(self, config: RunConfig) -> None:
        from rlrun.linear.problem import Problem

        Problem(config)

    def preload(self) -> None:
        import rlrun.linear.trainer  # noqa: F401

        super().preload()

    def trainer(self, config: RunConfig, settings: Settings | None) -> Trainer:
        from rlrun.linear.trainer import PredictionTrainer

        return PredictionTrainer(config, settings or None)

    def evaluate(self, config: RunConfig, state: State, recording: Recording | None) -> Metrics:
        from rlrun.linear.trainer import PredictionTrainer

        # Another log or trajectory may be shorter than the run.
        short = config.model_copy(update={"steps": 1, "episodes": None})
        with closing(PredictionTrainer(short, scored=state["walks"])) as trainer:
            trainer.adopt(state)
            return trainer.record(recording) if recording else trainer.evaluate()

    def depends_on_seed(self, config: RunConfig) -> bool:
        draws_features = config.env.kind == "collision"
        return not (
            isinstance(config.env, StreamConfig) or (getattr(config.env, "trajectory", None) and not draws_features)
        )

    def maximizes(self, config: RunConfig) -> bool:
        return False

    def complete(self, agent: dict[str, Any], chosen: Chosen) -> dict[str, Any]:
        from rlrun.linear.learner import completed

        return completed(agent, UsersRule.model_fields)

    def fusable(self, agent: dict[str, Any]) -> list[str]:
        return [name for name in agent if name not in UsersRule.model_fields]

    def settings_per_job(self, config: RunConfig) -> int:
        from rlrun.linear.problem import Problem

        return Problem(config).settings_per_job

    def policy(self, config: RunConfig, state: State) -> Policy:
        raise InputError("There is no policy for prediction agents. What they learned is in weights.npy.")

    def export(self, config: RunConfig, state: State, path: Path) -> None:
        raise InputError("There is no export for prediction agents. What they learned is in weights.npy.")
