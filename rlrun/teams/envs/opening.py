"""Making a user's env, and learning what team it has."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.wrappers import NormalizeObservation

from rlrun.core.errors import InputError, import_extra
from rlrun.core.imports import import_object
from rlrun.envs import gym_env
from rlrun.envs.building import blaming, wrapped
from rlrun.envs.habits import layers_of, mend_habits
from rlrun.envs.pictures import find_pictures
from rlrun.envs.screen import draw_without_screen
from rlrun.envs.spaces import ObservationCodec, Space, parts_of
from rlrun.teams.envs.base import LARGEST_STATE, Team, grids_in, label_of
from rlrun.teams.envs.config import GymTeamEnv, OutsideTeamEnv
from rlrun.teams.envs.gym_team import GymTeam
from rlrun.teams.envs.naming import arranged
from rlrun.teams.envs.turns import Turns
from rlrun.teams.envs.world_state import flat_state, parts_of_state


def _registered(pettingzoo: Any, name: str, kwargs: dict[str, Any]) -> Any:
    """Its parallel form, if it has one."""
    from pettingzoo.env_registry.exceptions import NameNotFound, NamespaceNotFound

    with suppress(NameNotFound, NamespaceNotFound):
        return pettingzoo.make("parallel", name, **kwargs)
    return pettingzoo.make("aec", name, **kwargs)


def make_parallel_env(config: OutsideTeamEnv, render: bool) -> Any:
    if isinstance(config, GymTeamEnv):
        # Scores are in the env's own rewards, and a team standardises its returns itself.
        env = gym_env.make_env(config, render, for_scores=True)
        gym_env.refuse_normalizer(env, config, NormalizeObservation, "let rlrun standardise observations")
        return GymTeam(env, config.id)
    draw_without_screen(mujoco=render)
    pettingzoo = import_extra("pettingzoo", "env=pettingzoo", "pettingzoo")
    kwargs = deepcopy(config.kwargs) | ({"render_mode": "rgb_array"} if render else {})
    module, _, name = config.id.rpartition(":")
    with blaming(f"env.id={config.id} cannot be made"):
        if "-v" in name or "/" in name:
            if module:
                import_object(f"{module}:", "env.id", config.id)
            env = _registered(pettingzoo, name, kwargs)
        else:
            maker = import_object(config.id, "env.id")
            env = (getattr(maker, "parallel_env", None) or getattr(maker, "env", maker))(**kwargs)
    if config.wrappers:
        # A wrapper may keep observations, whose arrays the env refills.
        mend_habits(env)
    env = wrapped(env, config.wrappers)
    return Turns(env) if hasattr(env, "agent_iter") else env


def _reads_state(env: Any, team: Team) -> Team:
    """The team as it is if the env has no state, or none that is worth the call."""
    if not callable(getattr(env, "state", None)):
        return team
    # A wrapper may offer the method for an env that lacks it.
    with (
        blaming("The env's state() failed, and agent.critic_state=false does without it"),
        suppress(NotImplementedError, AttributeError),
    ):
        observations, _ = env.reset(seed=0)
        state_s = flat_state(parts_of_state(env), [])
        pairs = zip(team.names, team.observation_spaces, strict=True)
        seen = [(ObservationCodec(space), observations[name]) for name, space in pairs if name in observations]
        joined_s = [number for codec, one in seen if one is not None for number in codec.encode(one, np.float64)]
        # MPE's is everyone's observations, worked out again. Many distinct values make a coincidence unlikely.
        is_repeat = np.array_equal(state_s, joined_s) and len(np.unique(state_s)) > len(state_s) / 4 > 2
        if not is_repeat and len(state_s) <= LARGEST_STATE:
            return replace(team, state_size=len(state_s), state_parts=list(parts_of_state(env)))
    return team


def _spaces_beneath(env: Any, name: Any) -> list[Space]:
    if isinstance(env, GymTeam):
        return env.spaces_beneath(name)
    # A wrapper may have changed the agents.
    layers = [layer for layer in layers_of(env)[1:] if name in getattr(layer, "possible_agents", ())]
    return [layer.observation_space(name) for layer in layers if callable(getattr(layer, "observation_space", None))]


def _with_grids(env: Any, team: Team) -> Team:
    grids: dict[str, list[int]] = {}
    pictures = set()
    for name, space in zip(team.names, team.observation_spaces, strict=True):
        beneath = _spaces_beneath(env, name)
        labels = [label_of(part) for part in parts_of(space)]
        grids |= {labels[place]: list(plane) for place, plane in grids_in(space, beneath).items()}
        pictures |= {labels[place] for place in find_pictures(space, beneath=beneath)}
    return replace(team, grids=grids, pictures=sorted(pictures))


def team_of(env: Any, config: OutsideTeamEnv, with_state: bool, like: Team | None) -> Team:
    """In the order of `like`. For the state's size, an episode is begun."""
    if not len(getattr(env, "possible_agents", None) or ()):
        raise InputError(
            f"env.id={config.id} has no possible_agents. For a Gymnasium env with an entry per agent, use env=gym_team."
        )
    names = list(env.possible_agents)
    seen, actions = (list(map(space_of, names)) for space_of in (env.observation_space, env.action_space))
    team = Team(names, seen, actions, config.observed_mask, bool(config.action_mask), literal=config.literal)
    if len(set(team.plain_names)) < len(names):
        raise InputError(f"In env.id={config.id}, two agents have one name: {names}.")
    # Each refuses spaces that it cannot take.
    _ = team.actions, team.describe()
    if config.action_mask and all(actions.is_continuous for actions in team.actions):
        raise InputError(f"env.action_mask=true is for discrete actions, not {team.action_spaces[0]}.")
    team = replace(_with_grids(env, team), awaits_mask=config.action_mask is None, takes_turns=isinstance(env, Turns))
    return arranged(_reads_state(env, team) if with_state else team, like)
