"""Which stage of `env.curriculum` training is in. Evaluation has no part in it, so evaluating changes no result."""

import math
from collections import deque
from collections.abc import Sequence

from rlrun.config.envs import Stage
from rlrun.core.errors import InputError
from rlrun.core.types import Metrics, State

_LEAST_EPISODES = 20


def first_stage(stages: Sequence[Stage]) -> int:
    """Stages count from 1, and 0 is before the first."""
    return int(bool(stages) and stages[0].step == 0)


class Curriculum:
    def __init__(self, stages: Sequence[Stage], metric: str, maximize: bool, copies: int) -> None:
        self._stages = stages
        self._metric = metric
        self._sign = 1 if maximize else -1
        # With fewer than one a copy, the first to end would speak for all, and they are the shortest.
        self._scores: deque[float] = deque(maxlen=max(_LEAST_EPISODES, copies))
        self.stage = first_stage(stages)

    def columns(self, others: Sequence[str]) -> list[str]:
        """Those of episodes.csv."""
        if self._metric not in others and any(stage.score is not None for stage in self._stages):
            raise InputError(f"A stage's score is of training's episodes, so add {self._metric} to env.metrics.")
        return [*others, "stage"] if self._stages else list(others)

    def diagnostics(self) -> Metrics:
        return {"stage": self.stage} if self._stages else {}

    def note(self, episodes: list[Metrics]) -> None:
        """Each gets its stage."""
        for episode in episodes if self._stages else []:
            episode["stage"] = self.stage
            if not math.isnan(episode.get(self._metric, math.nan)):
                self._scores.append(episode[self._metric])

    def _is_due(self, stage: Stage, step: int) -> bool:
        if stage.score is None:
            return step >= (stage.step or 0)
        is_full = len(self._scores) == self._scores.maxlen
        return is_full and self._sign * (math.fsum(self._scores) / len(self._scores) - stage.score) >= 0

    def moves_on(self, step: int) -> bool:
        before = self.stage
        while self.stage < len(self._stages) and self._is_due(self._stages[self.stage], step):
            self.stage += 1
            self._scores.clear()
        return self.stage > before

    def state(self) -> State:
        return {"stage": self.stage, "scores": list(self._scores)}

    def restore(self, state: State) -> bool:
        """Gives whether the stage has changed."""
        before = self.stage
        self.stage = int(state["stage"])
        self._scores.clear()
        self._scores.extend(state["scores"])
        return self.stage != before
