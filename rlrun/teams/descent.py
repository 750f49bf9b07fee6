"""Minibatch descent with Adam on a flat weight vector."""

from collections.abc import Iterator

import numpy as np

from rlrun.core.errors import RunError
from rlrun.core.types import Array, Rng, State
from rlrun.teams.advantages import Experience


def minibatches(experience: Experience, epochs: int, parts: int, rng: Rng) -> Iterator[Experience]:
    """Of whole sequences. One in which nobody took part is left out."""
    count = len(experience.alive_btn)
    for _ in range(epochs):
        for rows in np.array_split(rng.permutation(count), min(parts, count)):
            if (batch := experience.take(rows)).alive_btn.any():
                yield batch


def require_finite(values: Array, what: str) -> None:
    if not np.isfinite(values).all():
        raise RunError(f"The {what} is not finite. Try a lower agent.lr, or agent.normalize_observations=true.")


class Adam:
    """Kingma and Ba (2015), after clipping the gradient's norm.

    Keras's takes several times as long over one vector, and adds its epsilon before correcting the bias, not after.
    """

    def __init__(self, size: int, max_norm: float) -> None:
        self._mean, self._square = np.zeros((2, size), np.float32)
        self._steps, self._max_norm = 0, max_norm

    @property
    def has_stepped(self) -> bool:
        return self._steps > 0

    def step(self, weights: Array, gradient: Array, lr: float | Array) -> Array:
        norm = np.sqrt(np.square(gradient).sum())
        require_finite(norm, "loss's gradient")
        gradient = gradient * (self._max_norm / max(float(norm), self._max_norm))
        self._steps += 1
        self._mean = 0.9 * self._mean + 0.1 * gradient
        self._square = 0.999 * self._square + 0.001 * np.square(gradient)
        # The moments of a weight that gets no gradient would decay into slow subnormal numbers.
        if self._steps % 100 == 0:
            self._mean[np.abs(self._mean) < 1e-20] = self._square[self._square < 1e-30] = 0
        spread = np.sqrt(self._square / (1 - 0.999**self._steps)) + 1e-6
        stepped: Array = weights - lr / (1 - 0.9**self._steps) * self._mean / spread
        require_finite(stepped, "updated network")
        return stepped

    def state(self) -> State:
        return {"mean": self._mean, "square": self._square, "steps": self._steps}

    def restore(self, state: State) -> None:
        self._mean, self._square, self._steps = state["mean"], state["square"], state["steps"]
