"""The task, and the recorded trajectory if there is one, that a config names."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rlrun.core.errors import InputError
from rlrun.families.prediction.config import MdpConfig, RandomWalkConfig, TaskConfig
from rlrun.families.prediction.tasks import classic
from rlrun.families.prediction.tasks.files import Trajectory, naming, read_task, read_trajectory
from rlrun.families.prediction.tasks.rooms import rooms
from rlrun.families.prediction.tasks.task import Task


def make_task(config: TaskConfig) -> Task:
    if isinstance(config, MdpConfig):
        return read_task(Path(config.path), config.strict_files)
    if isinstance(config, RandomWalkConfig):
        return classic.random_walk(config.features)
    if config.kind.endswith("rooms"):
        return rooms(high_variance=config.kind != "rooms")
    return {"collision": classic.collision, "baird": classic.baird, "boyan": classic.boyan}[config.kind]()


def _check_possible(trajectory: Trajectory, task: Task) -> None:
    states, actions = trajectory.states, trajectory.actions
    for name, values, count in zip(("states", "actions"), (states, actions), task.behavior_sa.shape, strict=True):
        for place in np.flatnonzero(values >= count):
            raise InputError(f"{name}[{place}] is {values[place]}, but the task's {name} are 0 to {count - 1}.")
    chances = task.behavior_sa[states[:-1], actions] * task.transitions_saz[states[:-1], actions, states[1:]]
    for step in np.flatnonzero(chances == 0):
        raise InputError(
            f"actions[{step}]: under the behaviour, action {actions[step]} never leads from state "
            f"{states[step]} to state {states[step + 1]}."
        )
    features = trajectory.features
    if features is not None and features.shape != task.features_sf.shape:
        raise InputError(f"features has shape {features.shape}; the task's have {task.features_sf.shape}.")


def load_problem(config: TaskConfig, steps: int) -> tuple[Task, Trajectory | None]:
    task = make_task(config)
    if config.trajectory is None:
        return task, None
    path = Path(config.trajectory)
    trajectory = read_trajectory(path, config.strict_files)
    with naming(path):
        _check_possible(trajectory, task)
        if steps > len(trajectory.actions):
            raise InputError(f"steps={steps} is more than the {len(trajectory.actions)} that are recorded.")
    if trajectory.features is not None:
        task = replace(task, features_sf=trajectory.features, draw_features=None)
    return task, trajectory
