"""The Gymnasium env that a config names, in its wrappers."""

import copy
import importlib
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id
from gymnasium.wrappers import TimeLimit, TransformObservation

from rlrun.config.envs import OutsideEnv
from rlrun.core.caller import adopt_definitions
from rlrun.core.errors import InputError, suggest
from rlrun.core.imports import import_object
from rlrun.envs.building import blaming, instantiated, takes, wrapped
from rlrun.envs.screen import draw_without_screen

Env = gymnasium.Env[Any, Any]
_LIMIT = "max_episode_steps"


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
    return TimeLimit(env, limit) if limit and limit > 0 else env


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
    return TransformObservation(env, lambda observation: np.asarray(observation).reshape(space.shape)[keep], kept)


def make_env(config: OutsideEnv, render: bool = False) -> Env:
    # An env may change what it is given.
    kwargs = copy.deepcopy(config.kwargs)
    # 1e3 is a float, and Gymnasium insists on an int.
    if isinstance(limit := kwargs.get(_LIMIT), float) and limit.is_integer():
        kwargs[_LIMIT] = int(limit)
    if render or kwargs.get("render_mode") not in (None, "human"):
        draw_without_screen()
    with blaming(f"env.id={config.id} cannot be made"):
        if maker := _maker(config.id):
            env = _called(maker, kwargs, render)
        else:
            drawing: dict[str, Any] = {"render_mode": "rgb_array"} if render else {}
            env = gymnasium.make(config.id, **{"disable_env_checker": True} | kwargs | drawing)
    # env.observe comes first, unless it takes a wrapper to make a vector.
    if _is_vector(env):
        return wrapped(_narrowed(env, config), config.wrappers)  # type: ignore[no-any-return]
    return _narrowed(wrapped(env, config.wrappers), config)


def layers_of(env: Any) -> list[Any]:
    """The wrappers from the outside in, then the env."""
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]
