"""A team's match, under the env's standard rewards and without its curriculum."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.experience.matches import Match, Row
from rlrun.teams.envs.base import Team, TeamEnv
from rlrun.teams.envs.catalogue import make_team_env
from rlrun.teams.groups import find_groups
from rlrun.teams.returns import Returns

ENVS_AT_ONCE = 32


class TeamMatch(Match):
    """`new_player` takes a number of copies and gives the like of `Acting`. `like` is the team that trained."""

    def __init__(
        self,
        config: RunConfig,
        new_player: Callable[[int], Any],
        groups: Any,
        like: Team | None,
        copies: int,
        filmed: int,
    ) -> None:
        self._env = make_team_env(config.eval_env, copies, config.eval_seed, "evaluation", like=like, render=filmed > 0)
        self._player = new_player(copies)
        self._returns = Returns(self._env, find_groups(groups, self._env.team))
        self.frames_per_second = self._env.frames_per_second

    def begin(self, episodes: range) -> None:
        self._returns.begin(self._env, np.arange(len(episodes)), np.array(episodes))
        self._player.begin()

    def playing(self) -> list[int]:
        return np.flatnonzero(self._env.alive_en.any(axis=1)).tolist()

    def step(self, rngs: list[Rng] | None, is_traced: bool) -> dict[int, Row]:
        env = self._env
        # One draw serves all the copies.
        action_end = self._player.act(env, rngs[0] if rngs else None)
        if not is_traced:
            self._returns.step(env, action_end)
            return {}
        playing = self.playing()
        columns = {
            "observations": env.observation_eno.copy(),
            "actions": _as_traced(env, action_end),
            "alive": env.alive_en.copy(),
            **self._player.traced(env),
        }
        self._returns.step(env, action_end)
        columns["rewards"] = env.reward_en.copy()
        return {copy: {name: values[copy] for name, values in columns.items()} for copy in playing}

    def frame(self, copy: int) -> Array:
        return self._env.render(copy)

    def score(self, copy: int) -> tuple[Metrics, set[str]]:
        row = self._returns.row(copy)
        length = row.pop("length")
        tallies = {name: float(value_e[copy]) for name, value_e in self._env.tallies().items()}
        return row | tallies | {"length": length}, self._env.offered

    def state(self) -> State:
        return {"env": self._env.state(), "acting": self._player.state(), "returns": self._returns.state()}

    def restore(self, state: State) -> None:
        self._env.restore(state["env"])
        self._player.restore(state["acting"])
        self._returns.restore(state["returns"])

    def close(self) -> None:
        self._env.close()


def _as_traced(env: TeamEnv, action_end: Array) -> Array:
    """Discrete choices count from 0; a Box's values are as the env got them."""
    if env.team.is_plainly_discrete:
        return action_end[..., 0].copy()
    traced_end = action_end.copy()
    for agent, actions in enumerate(env.team.actions):
        if actions.is_continuous:
            traced_end[:, agent, : actions.width] = [actions.decode(row).ravel() for row in action_end[:, agent]]
    return traced_end
