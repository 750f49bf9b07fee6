"""The Gymnasium env that a config names, in its wrappers."""

import copy
import importlib
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id

from rlrun.config.envs import GymEnv, OutsideEnv
from rlrun.core.caller import adopt_definitions
from rlrun.core.errors import InputError, suggest
from rlrun.core.imports import import_object
from rlrun.envs.building import blaming, closed_if_refused, instantiated, takes, wrapped
from rlrun.envs.habits import layers_of, mend_habits
from rlrun.envs.layout import flatten_in_order
from rlrun.envs.masks import reveal_hidden_mask
from rlrun.envs.normalizers import has_normalizer, switch_off_observation_normalizer, switch_off_reward_normalizer
from rlrun.envs.screen import draw_without_screen
from rlrun.envs.spaces import Space, limited_sides, refuse_limitless

Env = gymnasium.Env[Any, Any]
_LIMIT = "max_episode_steps"
_NO_LIMIT_TO_OBSERVATIONS = 1e18


def _is_registered_by(module: str, name: str) -> bool:
    namespace, bare, _ = parse_env_id(name)
    spec = gymnasium.registry.get(get_env_id(namespace, bare, find_highest_version(namespace, bare)))
    entry = spec and spec.entry_point
    home = entry if isinstance(entry, str) else getattr(entry, "__module__", "")
    return home.replace(":", ".").partition(".")[0] == module.partition(".")[0]


def _maker(env_id: str) -> Any:
    """What `module:callable` names; None for a registered id."""
    module, _, name = env_id.rpartition(":")
    if not module:
        adopt_definitions()
        return None
    found = import_object(f"{module}:", "env.id", env_id)
    if not all(part.isidentifier() for part in name.split(".")):
        return None
    if hasattr(found, name.partition(".")[0]) and not _is_registered_by(module, name):
        return import_object(env_id, "env.id")
    if name in gymnasium.registry or find_highest_version(None, name) is not None:
        return None
    known = [key for key, value in vars(importlib.import_module(module)).items() if callable(value) and key[0] != "_"]
    raise InputError(f"env.id={env_id}: {module} neither has nor registers {name}. {suggest(name, known[:30])}")


def _called(maker: Any, kwargs: dict[str, Any], render: bool) -> Any:
    ours = {_LIMIT: kwargs.pop(_LIMIT)} if _LIMIT in kwargs else {}
    limit, ours = ours.get(_LIMIT), ours | ({"render_mode": "rgb_array"} if render else {})
    offered = {name: value for name, value in ours.items() if takes(maker, name)}
    while True:
        try:
            env = maker(**instantiated(kwargs, "env.kwargs") | offered)
            break
        except TypeError as error:
            # A **kwargs may pass them on to something that does not take them.
            if not (refused := [name for name in offered if f"keyword argument '{name}'" in str(error)]):
                raise
            del offered[refused[0]]
    _refuse_other_kinds(env)
    return wrappers.TimeLimit(env, limit) if limit and limit > 0 else env


def _refuse_other_kinds(env: Any) -> None:
    if isinstance(env, gymnasium.Env):
        return
    kind, cure = type(env), "It should give a gymnasium.Env."
    if hasattr(env, "possible_agents"):
        cure = "For a team, use env=pettingzoo."
    elif hasattr(env, "num_envs"):
        cure = "Give one env, and set env.copies."
    elif any(base.__module__.startswith("gym.") for base in kind.__mro__):
        cure = "For the old Gym, return shimmy.GymV21CompatibilityV0(env=env)."
    raise InputError(f"env.id gave a {kind.__module__}.{kind.__qualname__}. {cure}")


def _is_vector(env: Env) -> bool:
    return isinstance(env.observation_space, gymnasium.spaces.Box) and len(env.observation_space.shape) == 1


def _narrowed(env: Env, config: OutsideEnv) -> Env:
    space, keep = env.observation_space, getattr(config, "observe", None)
    if keep is None:
        return env
    if not (isinstance(space, gymnasium.spaces.Box) and _is_vector(env) and max(keep) < space.shape[0]):
        env.close()
        raise InputError(f"env.observe={keep} should index a vector, but {config.id} observes {space}.")
    kept = gymnasium.spaces.Box(space.low[keep], space.high[keep], dtype=space.dtype.type)
    return wrappers.TransformObservation(env, lambda seen: np.asarray(seen).reshape(space.shape)[keep], kept)


def _refuse_rescaling_without_limits(layer: Any) -> None:
    if isinstance(layer, wrappers.RescaleAction):
        refuse_limitless(layer.env.action_space)
    if isinstance(layer, wrappers.RescaleObservation):
        space = layer.env.observation_space
        assert isinstance(space, gymnasium.spaces.Box)
        has_low, has_high = limited_sides(space, _NO_LIMIT_TO_OBSERVATIONS)
        if np.any(space.bounded_below & ~has_low) or np.any(space.bounded_above & ~has_high):
            raise InputError(
                f"RescaleObservation would flatten every value, since {space} has bounds that mean no limit. "
                "Leave it out: rlrun standardises observations itself."
            )


def _prepare(config: OutsideEnv, for_scores: bool, flattened: dict[str, Space], done: list[Any], env: Any) -> None:
    """Each layer that is not `done` yet, from the inside out."""
    for layer in reversed(layers_of(env)):
        if any(layer is other for other in done):
            continue
        if not config.literal:
            _refuse_rescaling_without_limits(layer)
        if isinstance(config, GymEnv):
            flatten_in_order(layer, flattened)
            if not config.literal:
                switch_off_observation_normalizer(layer, done)
        if for_scores or not config.literal:
            switch_off_reward_normalizer(layer, done)
        mend_habits(layer)
        done.append(layer)


def make_env(
    config: OutsideEnv, render: bool = False, for_scores: bool = False, flattened: dict[str, Space] | None = None
) -> Env:
    """`for_scores` is for an evaluation, which never takes normalised rewards. `flattened` is a `Layout`'s."""
    env = _unwrapped(config, render)
    prepare = partial(_prepare, config, for_scores, flattened or {}, [])
    with closed_if_refused(env):
        prepare(env)
    # env.observe comes first, unless it takes a wrapper to make a vector.
    if _is_vector(env):
        env = wrapped(_narrowed(env, config), config.wrappers, prepare)
    else:
        env = _narrowed(wrapped(env, config.wrappers, prepare), config)
    if isinstance(config, GymEnv) and config.observed_mask and config.action_mask is not False:
        reveal_hidden_mask(layers_of(env))
    return env


def _unwrapped(config: OutsideEnv, render: bool) -> Env:
    # An env may change what it is given.
    kwargs = copy.deepcopy(config.kwargs)
    # 1e3 is a float, and Gymnasium insists on an int.
    if isinstance(limit := kwargs.get(_LIMIT), float) and limit.is_integer():
        kwargs[_LIMIT] = int(limit)
    if render or kwargs.get("render_mode") not in (None, "human"):
        draw_without_screen()
    with blaming(f"env.id={config.id} cannot be made"):
        if maker := _maker(config.id):
            return _called(maker, kwargs, render)  # type: ignore[no-any-return]
        drawing: dict[str, Any] = {"render_mode": "rgb_array"} if render else {}
        return gymnasium.make(config.id, **{"disable_env_checker": True} | kwargs | drawing)


def make_env_for_users_agent(config: OutsideEnv, render: bool = False, for_scores: bool = False) -> Env:
    """Such an agent has none of rlrun's running scales to take over from a normalising wrapper."""
    env = make_env(config, render, for_scores)
    cure = "normalise in your trainer, which can keep them in its state()"
    refuse_normalizer(env, config, wrappers.NormalizeObservation, cure)
    if not for_scores:
        refuse_normalizer(env, config, wrappers.NormalizeReward, cure)
    return env


def refuse_normalizer(env: Env, config: OutsideEnv, kind: type, cure: str) -> None:
    if has_normalizer(layers_of(env), kind) and not config.literal:
        env.close()
        raise InputError(
            f"The env is wrapped in {kind.__name__}, whose statistics no checkpoint or evaluation would have. "
            f"Leave it out, and {cure}."
        )
