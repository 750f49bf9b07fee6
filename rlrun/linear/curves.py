"""Each setting's exact scores and its binned learning curve, in memory that does not grow with the steps."""

import numpy as np

from rlrun.core.stats import mean_and_stderr
from rlrun.core.types import Array, State

DIVERGENCE = 1e6
"""A setting has diverged once a repetition's mean error over a bin is this many times max(1, the first error)."""


class Curves:
    def __init__(self, steps: int, bins: int, first_error_rg: Array, keep_runs: bool) -> None:
        self.steps, self._keep_runs = steps, keep_runs
        self._bin_edges = np.unique(np.linspace(0, steps, min(bins, steps) + 1).round().astype(np.int64))
        self._final_start = steps - max(1, steps // 100)
        self._edges = np.union1d(self._bin_edges, [self._final_start])
        self._first_error = float(first_error_rg[:, 0].mean())
        runs, settings = first_error_rg.shape
        self._sums = {name: np.zeros((settings, runs)) for name in ("bin", "auc", "final")}
        self._curves = {name: np.zeros((settings, len(self._bin_edges) - 1), np.float32) for name in ("mean", "stderr")}
        if keep_runs:
            self._curves["run_curves"] = np.zeros((settings, runs, len(self._bin_edges) - 1), np.float32)
        self.diverged_g = np.zeros(settings, bool)

    def last_edge(self, step: int) -> int:
        return int(self._edges[np.searchsorted(self._edges, step) - 1])

    def add_weights(self, step: int, weights_gkf: Array) -> None:
        """They are kept at the start, and at the end of each bin."""
        if step == 0:
            self._curves["weight_curves"] = np.repeat(weights_gkf[..., None], len(self._bin_edges), axis=-1)
        self._curves["weight_curves"][..., self._bin_edges == step] = weights_gkf[..., None]

    def next_edge(self, step: int) -> int:
        """Sums are closed only at these fixed steps, so they do not depend on how a run is cut into pieces."""
        return int(self._edges[np.searchsorted(self._edges, step, side="right")])

    def add(self, edge: int, area_rg: Array) -> None:
        """`area_rg` is the error summed from the last edge up to this one."""
        for name in ("bin", "auc", "final") if edge > self._final_start else ("bin", "auc"):
            self._sums[name] += area_rg.T
        place = np.searchsorted(self._bin_edges, edge)
        if self._bin_edges[place] == edge:
            error_gr = self._sums["bin"] / (edge - self._bin_edges[place - 1])
            self.diverged_g |= ~(error_gr < DIVERGENCE * max(1.0, self._first_error)).all(axis=1)
            self._curves["mean"][:, place - 1], self._curves["stderr"][:, place - 1] = mean_and_stderr(error_gr)
            if self._keep_runs:
                self._curves["run_curves"][..., place - 1] = error_gr
            self._sums["bin"][:] = 0

    def auc_so_far(self, step: int) -> Array:
        """Up to the last edge; NaN before the first."""
        return np.asarray(self._sums["auc"].mean(axis=1) / self.last_edge(step + 1))

    def results(self) -> dict[str, Array]:
        results = {"edges": self._bin_edges, "diverged": self.diverged_g, **self._curves}
        results["first_error"] = np.array(self._first_error)
        for name, steps in (("auc", self.steps), ("final", self.steps - self._final_start)):
            mean_g, results[f"{name}_stderr"] = mean_and_stderr(self._sums[name] / steps)
            results[name] = np.where(np.isnan(mean_g), np.inf, mean_g)
            results |= {f"run_{name}": self._sums[name] / steps} if self._keep_runs else {}
        return results

    def state(self) -> State:
        return {"sums": self._sums, "curves": self._curves, "diverged": self.diverged_g, "first": self._first_error}

    def restore(self, state: State) -> None:
        self._sums, self._curves = state["sums"], state["curves"]
        self.diverged_g, self._first_error = state["diverged"], state["first"]
