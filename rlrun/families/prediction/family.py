"""Linear prediction, as the rest of rlrun sees it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.trainer import Policy, Trainer
from rlrun.core.types import State
from rlrun.families.base import Family, Settings
from rlrun.families.prediction.config import LEARNERS, TASKS, PredictionAgent, UsersRule

if TYPE_CHECKING:
    from rlrun.analysis.parts import Section
    from rlrun.analysis.runs import Run


_LATER_KEYS = {key: value for key, value in PredictionAgent.defaults().items() if key not in ("kind", "rmspbe", "bins")}
"""Written out for format 1, so that a report finds no difference from a later run."""


def _steps_of(trajectory: str | None, otherwise: int) -> int:
    if trajectory is None:
        return otherwise
    from rlrun.families.prediction.tasks.files import recorded_steps

    return recorded_steps(Path(trajectory).expanduser())


def _fifth_of(steps: object, least: int, most: int) -> int:
    """A bad `steps` is left for the schema to refuse."""
    return int(min(max(least, steps // 5), most)) if isinstance(steps, int | float) else least


class PredictionFamily(Family):
    name, title = "prediction", "Prediction"
    schemas: ClassVar = {"agent": LEARNERS, "env": TASKS}
    default_agent, default_env = "td", "collision"
    resolvers: ClassVar = {"steps_of": _steps_of, "fifth_of": _fifth_of}
    plays_episodes = False

    def upgrade(self, stored: dict[str, Any]) -> dict[str, Any]:
        env = stored.get("env")
        stored = stored | {"agent": _LATER_KEYS | stored["agent"]}
        return stored | {"env": {"strict_files": False} | env} if isinstance(env, dict) else stored

    def refuse_conflicts(self, config: RunConfig) -> None:
        super().refuse_conflicts(config)
        if config.score("rmsve", False) != ("rmsve", False):
            raise InputError(
                "Prediction is scored at every step by rmsve, an error. Leave out eval.metric and eval.maximize."
            )

    def check(self, config: RunConfig) -> None:
        from rlrun.families.prediction.limits import check

        check(config)

    def trainer(self, config: RunConfig, settings: Settings | None) -> Trainer:
        from rlrun.families.prediction.trainer import PredictionTrainer

        return PredictionTrainer(config, settings or None)

    def maximizes(self, config: RunConfig) -> bool:
        return False

    def complete(self, agent: dict[str, Any]) -> dict[str, Any]:
        from rlrun.families.prediction.learner import completed

        return completed(agent)

    def fusable(self, agent: dict[str, Any]) -> list[str]:
        return [name for name in agent if name not in UsersRule.model_fields]

    def settings_per_job(self, config: RunConfig) -> int:
        from rlrun.families.prediction.limits import settings_per_chunk

        return settings_per_chunk(config)

    def policy(self, config: RunConfig, state: State) -> Policy:
        raise InputError("There is no policy for prediction agents. What they learned is in weights.npy.")

    def export(self, config: RunConfig, state: State, path: Path) -> None:
        raise InputError("There is no export for prediction agents. What they learned is in weights.npy.")

    def file_content(self, key: str, path: Path) -> bytes:
        from rlrun.families.prediction.tasks.files import table_bytes

        return table_bytes(path)

    def report(self, title: str, runs: "list[Run]") -> "Section":
        from rlrun.families.prediction.report.section import prediction_section

        return prediction_section(title, runs)

    def draw_sweep(self, sweep: Path, runs: "list[Run]") -> None:
        from rlrun.families.prediction.report.sweep_figures import draw_sensitivity

        draw_sensitivity(sweep, runs)
