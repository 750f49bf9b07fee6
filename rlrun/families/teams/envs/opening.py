"""Making a user's env, and learning what team it has."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import InputError, import_extra
from rlrun.core.imports import import_object
from rlrun.core.types import Array
from rlrun.envs.building import blaming, wrapped
from rlrun.envs.gym_env import make_env
from rlrun.envs.screen import draw_without_screen
from rlrun.envs.spaces import ObservationCodec
from rlrun.families.teams.config import GymTeamEnv, OutsideTeamEnv
from rlrun.families.teams.envs.base import LARGEST_STATE, Team
from rlrun.families.teams.envs.gym_team import GymTeam


def make_parallel_env(config: OutsideTeamEnv, render: bool) -> Any:
    if isinstance(config, GymTeamEnv):
        return GymTeam(make_env(config, render), config.id)
    draw_without_screen(mujoco=render)
    pettingzoo = import_extra("pettingzoo", "env=pettingzoo", "pettingzoo")
    kwargs = deepcopy(config.kwargs) | ({"render_mode": "rgb_array"} if render else {})
    module, _, name = config.id.rpartition(":")
    with blaming(f"env.id={config.id} cannot be made"):
        if "-v" in name or "/" in name:
            if module:
                import_object(f"{module}:", "env.id", config.id)
            env = pettingzoo.make("parallel", name, **kwargs)
        else:
            maker = import_object(config.id, "env.id")
            env = getattr(maker, "parallel_env", maker)(**kwargs)
    return wrapped(env, config.wrappers)


def _numbers_in(state: Any) -> Array:
    if isinstance(state, Mapping | tuple | list):
        parts = state.values() if isinstance(state, Mapping) else state
        return np.concatenate([np.zeros(0, np.float32), *map(_numbers_in, parts)])
    return np.array([] if state is None else state, np.float32).ravel()


def flat_state(env: Any) -> Array:
    state, space = env.state(), getattr(env, "state_space", None)
    is_nested = isinstance(space, spaces.Space) and not isinstance(space, spaces.Box)
    return _numbers_in(spaces.flatten(space, state) if space and is_nested else state)


def _state_size(env: Any, team: Team) -> int:
    """0 if the env has no state, or none that is worth the call."""
    if not callable(getattr(env, "state", None)):
        return 0
    # A wrapper may offer the method for an env that lacks it.
    with (
        blaming("The env's state() failed, and agent.critic_state=false does without it"),
        suppress(NotImplementedError, AttributeError),
    ):
        observations, _ = env.reset(seed=0)
        state_s = flat_state(env)
        pairs = zip(team.names, team.observation_spaces, strict=True)
        joined = np.concatenate(
            [ObservationCodec(space).encode(observations[n]) for n, space in pairs if n in observations]
        )
        # MPE's is everyone's observations, worked out again. Many distinct values make a coincidence unlikely.
        is_repeat = np.array_equal(state_s, joined) and len(np.unique(state_s)) > len(state_s) / 4 > 2
        return 0 if is_repeat or len(state_s) > LARGEST_STATE else len(state_s)
    return 0


def team_of(env: Any, config: OutsideTeamEnv, state_size: int | None) -> Team:
    """If `state_size` is None, an episode is begun to find it."""
    if hasattr(env, "agent_iter") or not len(getattr(env, "possible_agents", None) or ()):
        cure = (
            " For a Gymnasium env with an entry per agent, use env=gym_team." if not hasattr(env, "agent_iter") else ""
        )
        raise InputError(f"env.id={config.id} is not a parallel env with possible_agents.{cure}")
    names = list(env.possible_agents)
    seen, actions = (list(map(space_of, names)) for space_of in (env.observation_space, env.action_space))
    team = Team(names, seen, actions, config.observed_mask, bool(config.action_mask))
    if len(set(team.plain_names)) < len(names):
        raise InputError(f"In env.id={config.id}, two agents have one name: {names}.")
    # Each refuses spaces that it cannot take.
    _ = team.actions, team.describe()
    if config.action_mask and all(actions.is_continuous for actions in team.actions):
        raise InputError(f"env.action_mask=true is for discrete actions, not {team.action_spaces[0]}.")
    return replace(team, state_size=_state_size(env, team) if state_size is None else state_size)
