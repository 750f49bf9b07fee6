"""Evaluating any `Policy` on a team's env, such as that of a user's own trainer."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.config.run import RunConfig
from rlrun.core.errors import RunError
from rlrun.core.trainer import Policy, Recording
from rlrun.core.types import Array, Metrics, Rng
from rlrun.experience.playback import ask, play_back
from rlrun.teams.config import GymTeamEnv
from rlrun.teams.envs.base import TeamEnv
from rlrun.teams.evaluation import TeamMatch


class _Playing:
    """Turns an env's arrays into the dicts or tuples by agent that a policy takes, and its actions back."""

    def __init__(self, policy: Policy, as_tuples: bool) -> None:
        self._policy = policy
        self._as_tuples = as_tuples
        self._earned_n: Array | None = None
        """Since each agent was last asked."""

    def begin(self) -> None:
        self._policy.reset()
        self._earned_n = None

    def act(self, sight: TeamEnv, rng: Rng | None) -> Array:
        team, living = sight.team, np.flatnonzero(sight.alive_en[0]).tolist()
        asked = list(range(len(team.names))) if self._as_tuples else living

        def by_agent(values: list[Any]) -> Any:
            return tuple(values) if self._as_tuples else {team.names[i]: v for i, v in zip(asked, values, strict=True)}

        seen = [(team.observation_spaces[i], sight.observation_eno[0, i]) for i in asked]
        observations = by_agent([spaces.unflatten(space, row[: spaces.flatdim(space)]) for space, row in seen])
        earned_n = np.zeros(len(team.names)) if self._earned_n is None else self._earned_n + sight.reward_en[0]
        rewards = by_agent([float(earned_n[i]) for i in asked])
        earned_n[asked] = 0
        self._earned_n = earned_n
        legal = [sight.legal_enl[0, i, : team.masks[i].width].astype(np.int8) for i in asked]
        actions = ask(self._policy, observations, rewards, rng is None, by_agent(legal) if team.given_mask else None)
        action_end = sight.blank_actions()
        for agent in living:
            name, codec = team.names[agent], team.actions[agent]
            action = actions[agent if self._as_tuples else name]
            if not codec.space.contains(np.asarray(action, codec.space.dtype) if codec.is_continuous else action):
                raise RunError(f"The policy gave {name} the action {action!r}, which is not in {codec.space}.")
            action_end[0, agent, : codec.width] = codec.encode(action)
        return action_end

    def traced(self, sight: TeamEnv) -> dict[str, Array]:
        return {}


def play(config: RunConfig, policy: Policy, recording: Recording | None) -> Metrics:
    playing = _Playing(policy, isinstance(config.env, GymTeamEnv))
    return play_back(config, partial(TeamMatch, config, lambda _: playing, "auto", None), recording)
