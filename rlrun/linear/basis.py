"""The basis in which a question is learned, and its error there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rlrun.core.types import Array
from rlrun.linear.layout import Scoring


@dataclass(frozen=True)
class Axes:
    """Each array has a row for each run, or one for all."""

    outward_rfu: Array
    """Maps weights in the basis to weights of the original features."""
    inward_rfu: Array


@dataclass(frozen=True)
class Basis(ABC):
    size: int
    axes: Axes | None
    """None where the features are used as they are."""

    @property
    def scoring(self) -> Scoring:
        return "none"

    @property
    def listed(self) -> int:
        """How many features are not zero, if that is few and the same in every state. Dot products skip the rest."""
        return 0

    @property
    def error_ry(self) -> Array:
        """What the kernel needs for its `scoring`."""
        return np.zeros((1, 1))

    @abstractmethod
    def error_of(self, weights_rgu: Array) -> Array:
        """Shaped (r, g). Its rounding must not depend on how many settings there are."""

    def inward(self, weights_rf: Array) -> Array:
        return np.einsum("rfu,rf->ru", self.axes.inward_rfu, weights_rf) if self.axes else weights_rf

    def outward(self, weights_ru: Array) -> Array:
        return np.einsum("rfu,ru->rf", self.axes.outward_rfu, weights_ru) if self.axes else weights_ru
