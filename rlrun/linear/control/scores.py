"""Each setting's returns, episode by episode, and how it ended."""

import numpy as np

from rlrun.core.stats import mean_and_stderr
from rlrun.core.types import Array, State
from rlrun.linear.control.kernel import Fate

FINAL_EPISODES = 10
NEVER = np.iinfo(np.int64).max


class Scores:
    def __init__(self, settings: int, runs: int, episodes: int) -> None:
        self._episodes = 0
        self._curve_2ge = np.zeros((2, settings, episodes))
        """The mean over repetitions, and its standard error."""
        self._total_gr = np.zeros((settings, runs))
        self._latest_gre = np.zeros((settings, runs, 0))
        self.lost_at_g = np.full(settings, NEVER)
        self.fate_g = np.full(settings, Fate.FINISHED.value)

    def add(self, return_gre: Array, fate_gr2: Array) -> None:
        """An episode that was not finished has NaN."""
        done, self._episodes = self._episodes, self._episodes + return_gre.shape[-1]
        self._curve_2ge[..., done : self._episodes] = mean_and_stderr(return_gre.swapaxes(1, 2))
        # One after another, so that the rounding does not depend on how many come at once.
        self._total_gr = np.concatenate([self._total_gr[..., None], return_gre], -1).cumsum(-1)[..., -1].copy()
        self._latest_gre = np.concatenate([self._latest_gre, return_gre], -1)[..., -FINAL_EPISODES:].copy()
        lost_at_g, fate_g = fate_gr2[np.arange(len(fate_gr2)), fate_gr2[..., 0].argmin(axis=1)].T
        self.fate_g = np.where(lost_at_g < NEVER, fate_g, self.fate_g)
        self.lost_at_g = np.minimum(self.lost_at_g, lost_at_g)

    def means(self) -> dict[str, Array]:
        """−∞ for a setting that was lost, and NaN for one that was pruned."""
        means = {}
        for name, score_gr in (("auc", self._total_gr / self._episodes), ("final", self._latest_gre.mean(axis=-1))):
            mean_g, means[f"{name}_stderr"] = mean_and_stderr(score_gr)
            means[name] = np.where(self.fate_g == Fate.FINISHED, mean_g, -np.inf)
        return means

    def results(self) -> dict[str, Array]:
        mean_ge, stderr_ge = self._curve_2ge[..., : self._episodes]
        fates = {"diverged": self.fate_g != Fate.FINISHED, "endless": self.fate_g == Fate.ENDLESS}
        return {"edges": np.arange(self._episodes + 1), "mean": mean_ge, "stderr": stderr_ge} | fates | self.means()

    def state(self) -> State:
        sums = {"curve": self._curve_2ge[..., : self._episodes], "total": self._total_gr, "latest": self._latest_gre}
        return sums | {"lost_at": self.lost_at_g, "fate": self.fate_g}

    def restore(self, state: State) -> None:
        self._episodes = state["curve"].shape[-1]
        self._curve_2ge[..., : self._episodes] = state["curve"]
        self._total_gr, self._latest_gre = state["total"], state["latest"]
        self.lost_at_g, self.fate_g = np.minimum(self.lost_at_g, state["lost_at"]), state["fate"]
