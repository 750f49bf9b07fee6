"""Built-in terms for an agent with a cell, as in `agent.terms.calm={_target_: rlrun.terms.activity, weight: 0.01}`."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from rlrun.core.errors import InputError
from rlrun.core.rates import read_rates

if TYPE_CHECKING:
    from torch import Tensor

    from rlrun.agents.terms import Steps

__all__ = ["activity", "follow", "jacobian", "weights"]
_read_once = cache(read_rates)


def activity(steps: Steps, weight: float = 1e-3) -> Tensor:
    """The mean squared norm of the cell's output."""
    return weight * steps.activity[steps.valid].square().sum(dim=-1).mean()


def weights(steps: Steps, weight: float = 1e-4) -> Tensor:
    """The summed squares of the cell's and the actor's weight matrices."""
    return weight * steps.squared_weights


def jacobian(steps: Steps, weight: float = 1e-3) -> Tensor:
    """The mean squared Frobenius norm of the Jacobian from one state of the cell to the next."""
    return weight * steps.squared_jacobian


def follow(
    steps: Steps,
    path: str,
    by: str = "condition",
    units: list[int] | None = None,
    clock: str | None = None,
    start: int = 0,
    weight: float = 1.0,
) -> Tensor:
    """The mean squared distance of `units`, by default the first ones, from the recorded neurons in `path`.

    `by` is the key of `info` that has the condition. The rates begin when the time is `start`, and the time is the
    step's index, or else the key `clock` of `info`.
    """
    activity_bth = steps.activity
    rate_ktn, condition_k = map(activity_bth.new_tensor, _read_once(path))
    _, length, neurons = rate_ktn.shape
    hidden = activity_bth.shape[-1]
    units = list(range(min(neurons, hidden))) if units is None else units
    if len(set(units)) != neurons or len(units) != neurons or not all(0 <= unit < hidden for unit in units):
        raise InputError(f"{path}: the neuron axis has {neurons} entries, and needs as many of the {hidden} units.")
    time_bt = (steps.info[clock].nan_to_num(start - 1) if clock else steps.time).long() - start
    is_timed_bt = steps.valid & (time_bt >= 0) & (time_bt < length) & ~steps.info[by].isnan()
    condition_j = steps.info[by][is_timed_bt]
    matches_jk = condition_j[:, None] == condition_k
    if not (is_known_j := matches_jk.any(dim=1)).all():
        raise InputError(f"{path}: the condition axis has no entry for {by}={condition_j[~is_known_j][0]:g}.")
    wanted_jn = rate_ktn[matches_jk.int().argmax(dim=1), time_bt[is_timed_bt]]
    is_given_jn = ~wanted_jn.isnan()
    error = activity_bth[is_timed_bt][:, units][is_given_jn] - wanted_jn[is_given_jn]
    return weight * error.square().sum() / max(1, len(error))
