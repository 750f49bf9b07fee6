"""What the runner asks of a family of agents."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from rlrun.core.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from rlrun.core.types import Array, Metrics, State


class Policy(Protocol):
    """A trained policy. It takes observations and gives actions as its env does."""

    def reset(self) -> None:
        """Forget the last episode."""

    def act(self, observation: Any, reward: float = 0.0, deterministic: bool | None = None) -> Any:
        """The action for `observation`. `reward` is what the previous action earned."""


@dataclass
class Recording:
    """Collects what happens in an evaluation."""

    filmed_episodes: int = 0
    keep_steps: bool = False
    frames: dict[int, list[Array]] = field(default_factory=dict)
    steps: dict[int, list[dict[str, Any]]] = field(default_factory=dict)
    frames_per_second: float = 15.0

    def add_step(self, episode: int, **values: Any) -> None:
        if self.keep_steps:
            self.steps.setdefault(episode, []).append(values)

    def add_frame(self, episode: int, frame: Array) -> None:
        self.frames.setdefault(episode, []).append(frame)


class Trainer(ABC):
    """The runner owns the schedule; a trainer owns its inner loop.

    A trainer promises that splitting an `advance` in two changes nothing, that `evaluate` and
    `state` change nothing, and that after `restore` it goes on exactly as it would have.
    """

    metric: str = "return"
    """`evaluate` reports `<metric>_mean` and `<metric>_stderr`."""
    maximize: bool = True
    episode_columns: Sequence[str] = ()
    """The columns of episodes.csv, if `finished_episodes` gives rows."""
    step: int = 0
    """Steps trained so far."""

    @abstractmethod
    def advance(self, to_step: int) -> None:
        """Train until `step` is `to_step`."""

    @abstractmethod
    def evaluate(self) -> Metrics:
        """Measure the agent as it is now."""

    @abstractmethod
    def state(self) -> State:
        """Everything needed to go on, as nested dicts and lists of NumPy arrays and JSON values."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Take back what `state` gave. The runner has already set `step`."""

    def close(self) -> None:  # noqa: B027
        """Release envs and threads. Always called."""

    def diagnostics(self) -> Metrics:
        """The latest training figures, for TensorBoard."""
        return {}

    def finished_episodes(self) -> list[Metrics]:
        """A row for each training episode that has ended since the last call."""
        return []

    def adopt(self, state: State) -> None:
        """Take only what was learned from another run's `state`, to evaluate it or to start from it."""
        raise InputError(f"{type(self).__name__} cannot take weights from a checkpoint: it has no adopt().")

    def evaluate_steps(self, count: int) -> list[Metrics]:
        """Move the evaluation env `count` steps on; report each episode that ends."""
        raise InputError(f"eval.mode=interleaved is not offered by {type(self).__name__}.")

    def record(self, recording: Recording) -> Metrics:
        """`evaluate`, while filling `recording`."""
        raise InputError(
            f"{type(self).__name__} has no episodes to record. A trainer of your own gets video and trace "
            "from the class method policy(config, state)."
        )

    @classmethod
    def policy(cls, config: Any, state: State) -> Policy:
        """The policy in a saved `state`, for `rlrun.load`, video and trace."""
        raise InputError(f"{cls.__name__} gives no policy: it has no class method policy(config, state).")

    def scores_so_far(self) -> dict[str, Array]:
        """Each setting's `auc` and `final` at this step, where they do not follow from `evaluate`."""
        return {}

    def prune(self, places: list[int]) -> None:  # noqa: B027
        """A trainer of several settings need not advance these any more."""

    def conclude(self, folder: Path) -> dict[str, Any]:
        """Write any last files. What it returns overrides the summary's `status`, `auc` and `final`."""
        return {}
