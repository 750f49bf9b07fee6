"""What the families that are scored by playing episodes have in common."""

from typing import Protocol

from rlrun.core.trainer import Recording, Trainer
from rlrun.core.types import Metrics, State


class EpisodePlayer(Protocol):
    def play(self, recording: Recording | None = None) -> Metrics: ...

    def play_steps(self, count: int) -> list[Metrics]: ...

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...

    def close(self) -> None: ...


class EpisodicTrainer(Trainer):
    _evaluator: EpisodePlayer

    def evaluate(self) -> Metrics:
        return self._evaluator.play()

    def evaluate_steps(self, count: int) -> list[Metrics]:
        return self._evaluator.play_steps(count)

    def record(self, recording: Recording) -> Metrics:
        return self._evaluator.play(recording)
