"""Evaluating any `Policy` on a team's env, such as that of a user's own trainer."""

from contextlib import closing

import numpy as np
from gymnasium import spaces

from rlrun.config.run import RunConfig
from rlrun.core.errors import RunError
from rlrun.core.trainer import Policy, Recording
from rlrun.core.types import Array, Metrics, Rng
from rlrun.envs.info import InfoWatch
from rlrun.families.episodic import ask
from rlrun.families.pursuit.envs.base import TeamEnv
from rlrun.families.pursuit.evaluation import Evaluator


class _Playing:
    """Turns an env's arrays into the dicts by agent that a policy takes, and its actions back."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._is_first_step = policy, True

    def begin(self) -> None:
        self._policy.reset()
        self._is_first_step = True

    def act(self, env: TeamEnv, rng: Rng | None) -> Array:
        team, observations, rewards = env.team, {}, {}
        living = np.flatnonzero(env.alive_en[0]).tolist()
        for agent in living:
            name, space = team.names[agent], team.observation_spaces[agent]
            observations[name] = spaces.unflatten(space, env.observation_eno[0, agent, : spaces.flatdim(space)])
            rewards[name] = 0.0 if self._is_first_step else float(env.reward_en[0, agent])
        self._is_first_step = False
        actions = ask(self._policy, observations, rewards, rng is None)
        action_en = np.zeros(env.alive_en.shape, np.int64)
        for agent in living:
            name, space = team.names[agent], team.action_spaces[agent]
            if not space.contains(actions[name]):
                raise RunError(f"The policy gave {name} the action {actions[name]!r}, which is not in {space}.")
            action_en[0, agent] = actions[name] - space.start
        return action_en


def play(config: RunConfig, policy: Policy, recording: Recording | None) -> Metrics:
    """One episode at a time, since a policy has one memory."""
    playing = _Playing(policy)
    with closing(Evaluator(config, playing.act, InfoWatch(), at_once=1)) as evaluator:
        return evaluator.play(recording, playing.begin)
