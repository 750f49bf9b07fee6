"""The task, and the recorded trajectory if there is one, that a config names."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from rlrun.core.errors import InputError, first_of
from rlrun.core.types import Array
from rlrun.linear.env_config import GymTableConfig, MdpConfig, RandomWalkConfig, TaskConfig
from rlrun.linear.tasks import classic
from rlrun.linear.tasks.chains import reachable
from rlrun.linear.tasks.files import Trajectory, naming, read_task, read_trajectory
from rlrun.linear.tasks.rooms import rooms
from rlrun.linear.tasks.task import Task

LONGEST_MEAN_EPISODE = 1e8


def unsolved(config: TaskConfig, for_control: bool = False) -> Task:
    if isinstance(config, MdpConfig):
        return read_task(Path(config.path), for_control)
    if isinstance(config, RandomWalkConfig):
        return classic.random_walk(config)
    if isinstance(config, GymTableConfig):
        from rlrun.linear.tasks.gym_table import gym_table

        return gym_table(config)
    if config.kind.endswith("rooms"):
        return rooms(high_variance=config.kind != "rooms")
    return {"collision": classic.collision, "baird": classic.baird, "boyan": classic.boyan}[config.kind]()


def _outcomes_taken(trajectory: Trajectory, task: Task) -> Array:
    states, actions, outcomes = trajectory.states, trajectory.actions, task.outcomes
    for name, values, count in zip(("states", "actions"), (states, actions), task.behavior_sa.shape, strict=True):
        if (place := first_of(np.flatnonzero(values >= count))) is not None:
            raise InputError(f"{name}[{place}] is {values[place]}, but the task's {name} are 0 to {count - 1}.")
    shape = (*task.behavior_sa.shape, len(task.start_s))
    key_x = np.ravel_multi_index(outcomes[:3], shape)
    key_t = np.ravel_multi_index((states[:-1], actions, states[1:]), shape)
    results_xy = np.column_stack([outcomes.rewards_xk, outcomes.discount_xk, outcomes.ends_x])
    unclear = key_x[1:][(key_x[1:] == key_x[:-1]) & (results_xy[1:] != results_xy[:-1]).any(axis=1)]
    for wrong_t, words in ((~np.isin(key_t, key_x), "never leads"), (np.isin(key_t, unclear), "leads in several ways")):
        if (step := first_of(np.flatnonzero(wrong_t))) is not None:
            raise InputError(
                f"actions[{step}]: under the behaviour, action {actions[step]} {words} from state "
                f"{states[step]} to state {states[step + 1]}."
            )
    return np.asarray(np.searchsorted(key_x, key_t))


def _refuse_endless(task: Task) -> None:
    outcomes, moves_sz = task.outcomes, task.behavior_sz
    ending_s = np.bincount(outcomes.state_x, task.mu_x * outcomes.chance_x * outcomes.ends_x, len(task.start_s))
    if not (ending_s.any() and reachable(moves_sz.T, ending_s)[reachable(moves_sz, task.start_s)].all()):
        raise InputError(
            "This task can go on for ever without ending an episode, by a discount of 0 for every question. "
            "Give steps in place of episodes."
        )
    if task.weighting_s @ ending_s * LONGEST_MEAN_EPISODE < 1:
        raise InputError(f"This task's episodes average over {LONGEST_MEAN_EPISODE:,.0f} steps. Give steps instead.")


def load_problem(config: TaskConfig, budget: int, in_episodes: bool) -> tuple[Task, Array | None]:
    """The task; and the number of each outcome that was recorded, if any were."""
    task = replace(unsolved(config), weighs_uniformly=config.weighting == "uniform")
    recorded_t = None
    if config.trajectory is not None:
        trajectory = read_trajectory(Path(config.trajectory))
        with naming(config.trajectory):
            recorded_t, features = _outcomes_taken(trajectory, task), trajectory.features
            if budget > (count := task.outcomes.ends_x[recorded_t].sum() if in_episodes else len(recorded_t)):
                key = "episodes" if in_episodes else "steps"
                raise InputError(f"{key}={budget} is more than the {count} that are recorded.")
            if features is not None and features.shape != task.features_sf.shape:
                raise InputError(f"features has shape {features.shape}; the task's have {task.features_sf.shape}.")
        if features is not None:
            task = replace(task, features_sf=sparse.csr_array(features), draw_features=None)
    elif in_episodes:
        _refuse_endless(task)
    # Solving is the last check.
    with naming(config.path) if isinstance(config, MdpConfig) else nullcontext():
        _ = task.weighting_ks, task.values_ks
    return task, recorded_t
