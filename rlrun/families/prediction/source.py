"""What a trainer learns from: a task's sampled walks, or a log."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rlrun.core.types import Array, State
from rlrun.families.prediction.question import Question

Work = Sequence[Callable[[], None]]
"""Calls that may run at once."""


class Size(NamedTuple):
    questions: int
    features: int
    fixed_bytes: int
    """What it takes whatever the number of settings."""


class DataSource(ABC):
    questions: list[Question]

    @abstractmethod
    def work_items(self, start: int, stop: int, threads: int) -> Iterator[Work]:
        """The work of these steps, or episodes, in order."""

    @abstractmethod
    def projected_error(self, weights_rkf: Array) -> Array:
        """The root mean squared projected Bellman error of each run."""

    @abstractmethod
    def predictions(self, weights_rkf: Array) -> dict[str, Array]:
        """What these weights predict, and the truth, for curves.npz."""

    def files(self, weights_rkf: Array) -> dict[str, dict[str, Array]]:
        """Further .npz files of a run that has one setting."""
        return {}

    def state(self) -> State:
        return {}

    def refuse_weights_of(self, state: State) -> None:  # noqa: B027
        """If they were learned on features that mean something else."""

    def restore(self, state: State) -> None:  # noqa: B027
        pass


def shares(count: int, threads: int) -> list[slice]:
    parts = min(count, threads)
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
