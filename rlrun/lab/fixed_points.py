"""Where a cell's state stays put, or nearly, under a held input (Sussillo and Barak 2013)."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from scipy import linalg, optimize
from torch import Tensor, nn

from rlrun.core.types import Array
from rlrun.networks.randomness import CPU, seeded

FIXED = 1e-4
"""A point is fixed if a step moves it by less than this."""
_SAME = 1e-2
_MOST_EVALUATIONS = 60


class Point(NamedTuple):
    state: Array
    activity: Array
    speed: float
    """The length of a step from it. Above `FIXED`, it is only a slow point."""
    eigenvalues: Array
    """Of the Jacobian of a step, largest first. The point is stable if all lie inside the unit circle."""


def slow_points(cell: nn.Module, held: Array, starts: Array) -> list[Point]:
    """The distinct minima of the speed that are found from these states, slowest first. Noise is switched off."""
    cell = copy.deepcopy(cell).eval().requires_grad_(False)
    if hasattr(cell, "noise"):
        cell.noise = 0.0  # type: ignore[assignment]
    input_i = torch.tensor(held, dtype=torch.float32)
    identity_mm = np.eye(starts.shape[1])

    def step(state_bm: Tensor) -> tuple[Tensor, Tensor]:
        with seeded(CPU, 0, "fixed points"):
            pair: tuple[Tensor, Tensor] = cell(input_i.repeat(len(state_bm), 1), state_bm)
        return pair

    def change(state_m: Array) -> Array:
        return np.asarray(step(torch.tensor(state_m[None], dtype=torch.float32))[1][0].numpy() - state_m)

    def jacobian(state_m: Array) -> Array:
        """A batch with a copy of the state for each of its entries gives all the rows in one pass."""
        state_mm = torch.tensor(state_m, dtype=torch.float32).repeat(len(state_m), 1).requires_grad_()
        return torch.autograd.grad(step(state_mm)[1].trace(), state_mm)[0].double().numpy()

    points: list[Point] = []
    for start_m in starts.astype(np.float64):
        state_m = optimize.least_squares(
            change, start_m, lambda state_m: jacobian(state_m) - identity_mm, gtol=1e-12, max_nfev=_MOST_EVALUATIONS
        ).x
        activity_h = step(torch.tensor(state_m[None], dtype=torch.float32))[0][0].numpy()
        eigenvalues = linalg.eigvals(jacobian(state_m))
        speed = float(linalg.norm(change(state_m)))
        points.append(Point(state_m, activity_h, speed, eigenvalues[np.argsort(-np.abs(eigenvalues))]))
    distinct: list[Point] = []
    for point in sorted(points, key=lambda point: point.speed):
        if all(np.abs(point.state - other.state).max() > _SAME for other in distinct):
            distinct.append(point)
    return distinct
