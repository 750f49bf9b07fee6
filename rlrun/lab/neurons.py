"""A network's activity beside recorded neurons."""

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.rates import read_rates
from rlrun.core.types import Array
from rlrun.lab.statistics import held_out_fit, linear_cka
from rlrun.lab.trials import Trials

_BLOCKS = 5


def compare(path: str, start: int | None, trials: Trials, activities: dict[str, Array]) -> list[dict[str, str | float]]:
    """A row for each network's activity, by trial and time. The recording begins at the time `start`."""
    rate_ktn, condition_k = read_rates(path)
    if missing := sorted(set(condition_k.tolist()) - set(trials.value_k.tolist())):
        raise InputError(
            f"{path}: the condition axis has {len(condition_k)} entries, and no trial had {missing[0]:g}. "
            f"Theirs are {', '.join(f'{value:g}' for value in trials.value_k)}. An array called conditions can name "
            "each entry's."
        )
    first, last = trials.time_t[[0, -1]].tolist()
    length = rate_ktn.shape[1]
    if length != len(trials.time_t) if start is None else not first <= start <= last + 1 - length:
        raise InputError(
            f"{path}: the time axis has {length} entries, and the trials have the {len(trials.time_t)} steps from "
            f"{first} to {last}. It needs one entry a step, and start=N says where a shorter one begins."
        )
    offset = 0 if start is None else start - first
    rate_jn = rate_ktn.reshape(-1, rate_ktn.shape[2])
    rate_jn = rate_jn[:, ~np.isnan(rate_jn).all(axis=0)]
    is_whole_j = ~np.isnan(rate_jn).any(axis=1)
    # Neighbouring times are alike, so whole conditions are held out, or with too few of those, stretches of time.
    condition_j, time_j = np.divmod(np.arange(len(rate_jn)), length)
    group_j = (condition_j if len(condition_k) > 2 else time_j * _BLOCKS // length)[is_whole_j]
    rate_jn = rate_jn[is_whole_j]
    if len(np.unique(group_j)) < 2 or not np.ptp(rate_jn, axis=0).any():
        raise InputError(f"{path} has too few rates that vary, at times when no neuron is missing.")
    rows: list[dict[str, str | float]] = []
    for name, activity_rth in activities.items():
        mean_kth = trials.by_condition(activity_rth)[np.searchsorted(trials.value_k, condition_k)]
        mean_jh = mean_kth[:, offset : offset + length].reshape(len(time_j), -1)[is_whole_j]
        fit = held_out_fit(mean_jh, rate_jn, group_j)
        rows.append({"network": name, "held-out R2": fit, "linear CKA": linear_cka(mean_jh, rate_jn)})
    return rows
