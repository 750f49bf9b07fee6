"""Markov chains, as sparse matrices of the chance to move from each state to each other."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from rlrun.core.types import Array

Sparse = Any
_LONGEST_HORIZON = 1e12


def _solver(moves_sz: Sparse) -> Any:
    return linalg.splu(sparse.csc_array(sparse.eye_array(moves_sz.shape[0]) - moves_sz))


def reachable(moves_sz: Sparse, from_s: Array) -> Array:
    steps_s = csgraph.dijkstra(moves_sz, indices=np.flatnonzero(from_s), unweighted=True, min_only=True)
    return np.asarray(np.isfinite(steps_s))


def discounted_sums(moves_sz: Sparse, rewards_s: Array) -> Array | None:
    """None if the moves, which carry their discounts, can go on for ever."""
    try:
        solver = _solver(moves_sz)
    except RuntimeError:
        return None
    is_finite = np.abs(solver.solve(np.ones(len(rewards_s)))).max() < _LONGEST_HORIZON
    return np.asarray(solver.solve(rewards_s)) if is_finite else None


def _visits(moves_sz: Sparse, entering_s: Array, within_s: Array) -> Array:
    """How often each of these states is visited before the chain leaves them."""
    visits_s = np.zeros(len(within_s))
    if within_s.any():
        visits_s[within_s] = _solver(moves_sz[within_s][:, within_s]).solve(entering_s[within_s], "T")
    return visits_s.clip(min=0)


def _busiest(moves_sz: Sparse, class_s: Array, closed_s: Array) -> Array:
    """Flags a state of each closed class. A rare one would make the visits between returns to it overflow."""
    lasting_s = _solver((1 - 1e-9) * moves_sz).solve(np.ones(len(class_s)), "T")
    order = np.lexsort((-lasting_s, class_s))
    chosen_s = np.zeros_like(closed_s)
    chosen_s[order[np.unique(class_s[order], return_index=True)[1]]] = True
    return np.asarray(chosen_s & closed_s)


def long_run_shares(moves_sz: Sparse, start_s: Array) -> Array:
    """The share of time in each state. The chain may be periodic, and may settle in one of several closed classes."""
    classes, class_s = csgraph.connected_components(moves_sz, connection="strong")
    before_x, after_x = (class_s[ends] for ends in moves_sz.nonzero())
    closed_s = ~np.isin(class_s, before_x[before_x != after_x])
    arriving_s = (start_s + _visits(moves_sz, start_s, ~closed_s) @ moves_sz) * closed_s * reachable(moves_sz, start_s)
    # Within a class, shares are as the visits between two returns to one of its states.
    home_s = _busiest(moves_sz, class_s, closed_s)
    visits_s = home_s + _visits(moves_sz, home_s.astype(float) @ moves_sz, closed_s & ~home_s)
    settling_c, cycle_c = (np.bincount(class_s, weights, classes) for weights in (arriving_s, visits_s))
    return np.asarray(visits_s * (settling_c / settling_c.sum() / cycle_c.clip(min=1))[class_s])
