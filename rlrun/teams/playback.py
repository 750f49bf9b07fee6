"""Evaluating any `Policy` on a team's env, such as that of a user's own trainer."""

from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import RunError
from rlrun.core.trainer import Policy, Recording
from rlrun.core.types import Array, Metrics, Rng
from rlrun.experience.playback import ask, play_back
from rlrun.teams.envs.base import TeamEnv
from rlrun.teams.envs.catalogue import make_team_env
from rlrun.teams.envs.config import GymTeamEnv
from rlrun.teams.evaluation import Fixture, TeamMatch
from rlrun.teams.groups import as_one, by_name
from rlrun.teams.rivals.stored import OtherRuns
from rlrun.teams.roster import Roster


class _Playing:
    """Turns an env's arrays into the dicts or tuples by agent that a policy takes, and its actions back."""

    def __init__(self, policy: Policy, as_tuples: bool) -> None:
        self._policy = policy
        self._as_tuples = as_tuples
        self._earned_n: Array | None = None
        """Since each agent was last asked."""

    def begin(self, copies: Array) -> None:
        self._policy.reset()
        self._earned_n = None

    def act(self, sight: TeamEnv, plays_en: Array, action_end: Array, rng: Rng | None) -> None:
        team = sight.team
        living = np.flatnonzero((sight.deciding_en if team.takes_turns else sight.alive_en)[0]).tolist()
        asked = list(range(len(team.names))) if self._as_tuples else living

        def by_agent(values: list[Any]) -> Any:
            return tuple(values) if self._as_tuples else {team.names[i]: v for i, v in zip(asked, values, strict=True)}

        observations = by_agent([team.observation_of(i, sight.observation_eno[0, i]) for i in asked])
        earned_n = np.zeros(len(team.names)) if self._earned_n is None else self._earned_n + sight.reward_en[0]
        rewards = by_agent([float(earned_n[i]) for i in asked])
        earned_n[asked] = 0
        self._earned_n = earned_n
        legal = [sight.legal_enl[0, i, : team.masks[i].width].astype(np.int8) for i in asked]
        actions = ask(self._policy, observations, rewards, rng is None, by_agent(legal) if team.given_mask else None)
        for agent in living:
            name, codec = team.names[agent], team.actions[agent]
            action = actions[agent if self._as_tuples else name]
            if not codec.holds(action):
                raise RunError(f"The policy gave {name} the action {action!r}, which is not in {codec.space}.")
            action_end[0, agent, : codec.width] = codec.encode(action)

    def traced(self, plays_en: Array) -> dict[str, Array]:
        return {}


def play(config: RunConfig, policy: Policy, recording: Recording | None) -> Metrics:
    playing = _Playing(policy, isinstance(config.env, GymTeamEnv))
    with closing(make_team_env(config.eval_env, 1, config.eval_seed, "evaluation")) as env:
        roster = Roster(env.team, by_name(env.team), as_one(env.team), {})
    return play_back(config, partial(TeamMatch, config, Fixture(roster, OtherRuns([]), lambda *_: playing)), recording)
