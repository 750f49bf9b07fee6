"""What the families that are scored by playing episodes have in common."""

import inspect
from typing import Any, Protocol

from rlrun.core.trainer import Policy, Recording, Trainer
from rlrun.core.types import Metrics, State


def ask(policy: Policy, observation: Any, reward: Any, deterministic: bool) -> Any:
    """A user's `act` may leave out the optional arguments that it has no use for."""
    parameters = inspect.signature(policy.act).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    optional = {"reward": reward, "deterministic": deterministic}
    return policy.act(observation, **{key: value for key, value in optional.items() if takes_any or key in parameters})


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
