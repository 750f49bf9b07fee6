"""What the families that are scored by playing episodes have in common."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.config.schema import Schema
from rlrun.core.errors import warn
from rlrun.core.trainer import Recording, Trainer
from rlrun.core.types import Metrics, State
from rlrun.envs.info import InfoWatch
from rlrun.envs.screen import draw_without_screen
from rlrun.experience.matches import Evaluation
from rlrun.families.base import Family


def warn_of_idle_keys(agent: Schema, names: Iterable[str], reason: str) -> None:
    """Of those that are not at their defaults. A file that serves several envs may set them, so they are let pass."""
    defaults = type(agent).defaults()
    for name in names:
        if getattr(agent, name) != defaults[name]:
            warn(f"agent.{name} has no effect {reason}.")


class EpisodicTrainer(Trainer):
    _evaluator: Evaluation
    watch: InfoWatch

    @property
    def is_masked(self) -> bool:
        """Whether evaluation obeys a mask of legal actions, which makes the task another one."""
        return False

    @property
    def has_learned(self) -> bool:
        """False until this run's first update."""
        return True

    def introduction(self) -> list[str]:
        """What a new run says of the choices that were made for it."""
        return []

    def evaluate(self) -> Metrics:
        return self._evaluator.play()

    def evaluate_steps(self, count: int) -> list[Metrics]:
        return self._evaluator.play_steps(count)

    def record(self, recording: Recording) -> Metrics:
        return self._evaluator.play(recording)

    def conclude(self, folder: Path) -> dict[str, Any]:
        self.watch.insist()
        return {}


def for_evaluation(config: RunConfig, recording: Recording | None) -> RunConfig:
    """Without training's many copies and its curriculum, and with whole episodes whatever the run's own mode."""
    if recording and recording.filmed_episodes:
        draw_without_screen()

    def single(node: Schema, key: str) -> Schema:
        return node.model_copy(update={key: 1}) if key in type(node).model_fields else node

    evaluation = config.eval.model_copy(update={"mode": "episodes", "every": 1})
    changes: dict[str, Any] = {
        "env": single(config.env, "copies").model_copy(update={"curriculum": []}),
        "buffer": single(config.buffer, "envs"),
        "eval": evaluation,
    }
    return config.model_copy(update=changes | ({"steps": 0} if isinstance(config.env, GymEnv) else {}))


def evaluate_alone(family: Family, config: RunConfig, state: State, recording: Recording | None) -> Metrics:
    with closing(family.new_trainer(for_evaluation(config, recording))) as trainer:
        assert isinstance(trainer, EpisodicTrainer)
        trainer.adopt(state)
        metrics = trainer.record(recording) if recording else trainer.evaluate()
        trainer.watch.insist()
        return metrics
