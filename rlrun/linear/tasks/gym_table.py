"""A Gymnasium env that lists its own dynamics in a table `P`, such as FrozenLake, CliffWalking or Taxi."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from scipy import sparse

from rlrun.config.envs import OutsideEnv
from rlrun.core.errors import InputError
from rlrun.core.types import Array
from rlrun.envs.building import blaming
from rlrun.envs.gym_env import make_env
from rlrun.linear.env_config import GymTableConfig
from rlrun.linear.tasks.chains import reachable
from rlrun.linear.tasks.checks import checked_task, listed_outcomes, probabilities
from rlrun.linear.tasks.files import naming, read_policy
from rlrun.linear.tasks.task import Outcomes, Task

_MOST_SWEEPS, _RESETS = 100_000, 100


def _start(env: Any, states: int) -> Array:
    if (stated := getattr(env, "initial_state_distrib", None)) is not None:
        return probabilities("initial_state_distrib", np.asarray(stated, float).reshape(states))
    starts = {int(env.reset(seed=seed)[0]) for seed in range(_RESETS)}
    if len(starts) > 1:
        raise InputError("It starts at random. Give it an array initial_state_distrib, with each state's chance.")
    return np.asarray(1.0 * (np.arange(states) == starts.pop()))


def _rows(table: Any, states: int, actions: int, start_s: Array) -> Iterator[tuple[Any, ...]]:
    starts = [(state, start_s[state]) for state in np.flatnonzero(start_s)]
    for state, action in np.ndindex(states, actions):
        for chance, reached, reward, ends in table[state][action]:
            for next_state, share in starts if ends else [(reached, 1.0)]:
                yield state, action, next_state, chance * share, reward, not ends


def _optimal(outcomes: Outcomes, shape: tuple[int, int], in_play_s: Array) -> Array:
    """By value iteration. Equally good actions are equally likely."""
    outcomes = outcomes.only(in_play_s[outcomes.state_x])
    pair_x, values_s = outcomes.state_x * shape[1] + outcomes.action_x, np.zeros(shape[0])
    for _ in range(_MOST_SWEEPS):
        return_x = outcomes.rewards_xk[:, 0] + outcomes.discount_xk[:, 0] * values_s[outcomes.next_state_x]
        values_sa = np.bincount(pair_x, outcomes.chance_x * return_x, shape[0] * shape[1]).reshape(shape)
        before_s, values_s = values_s, values_sa.max(axis=1)
        if np.allclose(values_s, before_s, rtol=1e-14, atol=0):
            best_sa = np.isclose(values_sa, values_s[:, None], rtol=1e-9, atol=0)
            return np.asarray(best_sa / best_sa.sum(axis=1, keepdims=True))
    raise InputError("Value iteration does not settle on an optimal policy. Lower env.discount.")


def _read(config: GymTableConfig) -> tuple[Outcomes, Array, int, Any]:
    with closing(make_env(OutsideEnv(kind="gym", id=config.id, kwargs=config.kwargs), False)) as made:
        env: Any = made.unwrapped
        seen, taken = env.observation_space, env.action_space
        if not (hasattr(env, "P") and all(isinstance(one, spaces.Discrete) and not one.start for one in (seen, taken))):
            raise InputError("It needs a table P, and states and actions that are Discrete from 0, as FrozenLake has.")
        if getattr(env, "fickle_passenger", False):
            raise InputError("Its table P leaves out fickle_passenger, so the values would be wrong.")
        states, actions = int(seen.n), int(taken.n)
        with blaming("P[state][action] should list (chance, next state, reward, terminated)"):
            start_s = _start(env, states)
            rows = np.array(list(_rows(env.P, states, actions, start_s)), float)
        grid = getattr(env, "shape", None) or np.shape(getattr(env, "desc", ()))
    outcomes = listed_outcomes("P", rows, states, actions)
    is_map = len(grid) == 2 and grid[0] * grid[1] == states
    return outcomes._replace(discount_xk=config.discount * outcomes.discount_xk), start_s, actions, is_map and grid


def gym_table(config: GymTableConfig) -> Task:
    with naming(f"env.id={config.id}"):
        outcomes, start_s, actions, grid = _read(config)
    shape = len(start_s), actions
    # Terminal states are never acted in, and Taxi has others that no episode reaches.
    in_play_s = reachable(outcomes.moves(np.ones(1), shape[0]), start_s)

    def policy(key: str) -> Array:
        if (choice := getattr(config, key)) == "optimal":
            return _optimal(outcomes, shape, in_play_s)
        if choice == "uniform":
            return np.full(shape, 1 / actions)
        return read_policy(Path(choice), key, in_play_s, actions)

    tables = {"behavior": policy("behavior"), "target": policy("target") * in_play_s[:, None], "start": start_s}
    task = checked_task(outcomes, tables | {"features": sparse.eye_array(shape[0])}, prefix="env.")
    return replace(task, map_shape=tuple(grid), map_starts_at_top=True) if grid else task
