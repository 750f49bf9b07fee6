"""The basis in which a question is learned, and its error there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rlrun.core.types import Array
from rlrun.linear.layout import Scoring


class Axes(NamedTuple):
    """Each array has a row for each repetition, or one for all."""

    outward_rfu: Array
    """Maps weights in the basis to weights of the original features."""
    inward_rfu: Array


@dataclass(frozen=True)
class Basis:
    size: int
    axes: Axes | None
    """None where the features are used as they are."""
    error_of: Callable[[Array], Array]
    """From weights shaped (r, g, u) to (r, g). Its rounding must not depend on how many settings there are."""
    scoring: Scoring = "none"
    error_ry: Array = field(default_factory=lambda: np.zeros((1, 1)))
    """What the kernel needs for its `scoring`: the floor, the offsets, then the scales."""
    listed: int = 0
    """How many features are not zero, if that is few and the same in every state. Dot products skip the rest."""
    baseline: float = 1.0
    """For a log, the error of predicting the mean."""

    def inward(self, weights_rf: Array) -> Array:
        return np.einsum("rfu,rf->ru", self.axes.inward_rfu, weights_rf) if self.axes else weights_rf

    def outward(self, weights_ru: Array) -> Array:
        return np.einsum("rfu,ru->rf", self.axes.outward_rfu, weights_ru) if self.axes else weights_ru
