"""Episodes' returns, averaged over the agents that took part: those that acted or were paid."""

import math

import numpy as np

from rlrun.core.types import Array, Metrics, State
from rlrun.teams.envs.base import TeamEnv
from rlrun.teams.groups import Groups
from rlrun.teams.rivals.cast import Cast


class Returns:
    """Of the episode that each copy of `env` is playing."""

    def __init__(self, env: TeamEnv, columns: Groups, cast: Cast) -> None:
        self._columns = {"return": list(range(len(env.team.names))), **columns}
        self._cast = cast
        self._return_en = np.zeros(env.alive_en.shape)
        self._took_part_en = np.zeros_like(env.alive_en)
        self.length_e = np.zeros(len(env.alive_en))

    def begin(self, env: TeamEnv, copies: Array, episodes: Array) -> None:
        env.begin(copies, episodes)
        self._return_en[copies] = self._took_part_en[copies] = self.length_e[copies] = 0

    def step(self, env: TeamEnv, action_end: Array) -> None:
        self._took_part_en |= env.alive_en
        self.length_e += env.alive_en.any(axis=1)
        env.step(action_end)
        self._return_en += env.reward_en
        self._took_part_en |= env.reward_en != 0

    def row(self, copy: int) -> Metrics:
        """Of the run's own agents, but for a group that it never plays. One that had no part has NaN."""
        return_n, took_part_n = self._return_en[copy].tolist(), self._took_part_en[copy].tolist()
        own_n, ever_own_n = self._cast.own_en[copy].tolist(), self._cast.ever_own_n.tolist()
        row = {}
        for column, places in self._columns.items():
            if any(ever_own_n[place] for place in places):
                places = [place for place in places if own_n[place]]
            returns = [return_n[place] for place in places if took_part_n[place]]
            row[column] = sum(returns) / len(returns) if returns else math.nan
        return row | {"length": int(self.length_e[copy])}

    def state(self) -> State:
        return {"return": self._return_en, "took_part": self._took_part_en, "length": self.length_e}

    def restore(self, state: State) -> None:
        self._return_en[:], self._took_part_en[:] = state["return"], state["took_part"]
        self.length_e[:] = state["length"]
