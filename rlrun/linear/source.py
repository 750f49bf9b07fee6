"""What a trainer learns from: a task's sampled walks, or a log."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.types import Array, State
from rlrun.linear.question import Question

Work = Sequence[Callable[[], None]]
"""Calls that may run at once."""


class Size(NamedTuple):
    questions: int
    features: int
    fixed_bytes: int
    """What it takes whatever the number of settings."""


class DataSource(ABC):
    questions: list[Question]

    def combined(self, errors: list[Array]) -> Array:
        """The score, from each question's error."""
        return np.asarray(sum(errors) / len(errors))

    def details(self, errors: list[Array], step: int) -> dict[str, Array]:
        """Further metrics, shaped like each question's error: (r, g)."""
        return {}

    @abstractmethod
    def work_items(self, start: int, stop: int, threads: int) -> Iterator[Work]:
        """The work of these steps, or episodes, in order."""

    @abstractmethod
    def projected_error(self, weights_rkf: Array) -> Array:
        """The root mean squared projected Bellman error of each repetition."""

    @abstractmethod
    def predictions(self, weights_rkf: Array) -> dict[str, Array]:
        """What these weights predict, and the truth, for curves.npz."""

    def files(self, weights_rkf: Array) -> dict[str, dict[str, Array]]:
        """Further .npz files of a run that has one setting."""
        return {}

    @abstractmethod
    def state(self) -> State:
        """It includes what the weights are for."""

    @abstractmethod
    def take_weights(self, weights_rkf: Array, state: State) -> Array:
        """Those of the source that gave `state`, in this one's order. Refuses them if they are for something else."""

    def restore(self, state: State) -> None:  # noqa: B027
        pass


def refuse_other_shape(weights_rkf: Array, shape: tuple[int, int, int]) -> None:
    if weights_rkf.shape != shape:
        raise InputError(
            f"The checkpoint's weights are (runs, questions, features) = {weights_rkf.shape}, not {shape}."
        )


def shares(count: int, threads: int) -> list[slice]:
    parts = min(count, threads)
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
