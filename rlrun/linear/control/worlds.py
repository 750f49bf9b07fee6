"""Each kind of env, as the kernel steps it."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import find_highest_version
from scipy import sparse

from rlrun.config.envs import GymEnv
from rlrun.config.groups import EnvConfig
from rlrun.core.errors import InputError, MisfitError
from rlrun.core.seeding import stream
from rlrun.core.types import Array
from rlrun.envs.actions import ActionCodec
from rlrun.envs.building import closed_if_refused
from rlrun.envs.gym_env import make_env
from rlrun.envs.reading import Order
from rlrun.envs.screen import frame_of, frame_rate_of
from rlrun.envs.simulator import Simulator
from rlrun.envs.spaces import Space
from rlrun.linear.control import coding
from rlrun.linear.control.config import GYMNASIUM_IDS, CompiledEnv, ControlAgent
from rlrun.linear.control.dynamics import DISCOUNT, ENDS, HIDDEN, IS_CUT, RESET, REWARD, SEEN, Kind, move
from rlrun.linear.env_config import GymTableConfig, TaskConfig
from rlrun.linear.tasks.catalogue import unsolved
from rlrun.linear.tasks.checks import build_task
from rlrun.linear.tasks.task import Task

CONTINUING_EPISODE = 100
"""The steps that count as an episode in a table where nothing ends one."""
_USUAL_DISCOUNT = 0.99
_OUTSIDE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_NO_TABLE = np.zeros(0, np.int64), np.zeros((0, 4)), np.zeros((0, 0))
_BOUNDS = {
    "mountain_car": ([-1.2, -0.07], [0.6, 0.07]),
    "acrobot": ([-1, -1, -1, -1, -4 * np.pi, -9 * np.pi], [1, 1, 1, 1, 4 * np.pi, 9 * np.pi]),
}


class Outside:
    """A Python function that the kernel can call. An error cannot pass through that, so it waits here."""

    def __init__(self, function: Callable[[int, int, int], None]) -> None:
        self._function = function
        self._error: BaseException | None = None
        self.pointer = _OUTSIDE(self._call)

    def _call(self, action: int, job: int, episode: int) -> bool:
        try:
            self._function(action, job, episode)
        except BaseException as error:
            self._error = error
        return self._error is not None

    def raise_any_error(self) -> None:
        if self._error:
            raise self._error


class World:
    """A compiled env. Gymnasium's own draws it."""

    map_shape: tuple[int, ...] = ()
    first_weight_f: Array | float = 0.0
    discount = 1.0
    legal_sa: Array | None = None
    """For a table whose behaviour leaves some actions out."""

    def __init__(
        self, kind: Kind, seen: Space, actions: Space, features: coding.Coding, drawn_by: GymEnv | None
    ) -> None:
        self.kind = kind
        self.observation_space = seen
        self.action_space = actions
        self.actions = ActionCodec(actions).size
        self.coding = features
        self.time_limit = 0
        self.has_time_limit = False
        self._table = _NO_TABLE
        self._drawn_by = drawn_by
        self._drawer: Any = None

    def copy(self) -> tuple[Any, ...]:
        """What the kernel takes as its `env`."""
        now_y = np.zeros(SEEN + len(self.coding.low_d))
        now_y[DISCOUNT] = self.discount
        return self.kind.value, now_y, np.full(self.actions, 1 / self.actions), *self._table

    def move(self, env: tuple[Any, ...], action: int, streams: Array, seed: int) -> None:
        """From Python. `seed` is for a reset of an env that has a generator of its own."""
        move(self.kind.value, env[1], env[2], action, streams, *self._table)

    def frame(self, now_y: Array) -> tuple[Array, float]:
        """And the frames in a second."""
        if self._drawn_by is None:
            raise InputError("This env is only a table, so it cannot be filmed.")
        if self._drawer is None:
            self._drawer = make_env(self._drawn_by, render=True)
            self._drawer.reset(seed=0)
        if self.kind is Kind.TABLE:
            self._drawer.unwrapped.s = int(now_y[SEEN])
        else:
            self._drawer.unwrapped.state = now_y[HIDDEN:SEEN] if self.kind is Kind.ACROBOT else now_y[SEEN:]
        return frame_of(self._drawer), frame_rate_of(self._drawer) or 30

    def close(self) -> None:
        if self._drawer:
            self._drawer.close()


class TableWorld(World):
    """It explores as the task's behaviour does, and never takes an action that the behaviour does not."""

    def __init__(self, task: Task, drawn_by: GymEnv | None) -> None:
        outcomes, (states, actions) = task.outcomes, task.behavior_sa.shape
        if outcomes.rewards_xk.shape[1] > 1:
            raise MisfitError(
                "This task has several questions, each with its own rewards, so it has nothing to control."
            )
        features_sf = (
            sparse.csr_array(task.draw_features(stream(0, "features"))) if task.draw_features else task.features_sf
        )
        super().__init__(
            Kind.TABLE, spaces.Discrete(states), spaces.Discrete(actions), coding.of_table(features_sf), drawn_by
        )
        starts = np.flatnonzero(task.start_s)
        pair_x = np.r_[outcomes.state_x * actions + outcomes.action_x, np.full(len(starts), states * actions)]
        steps = np.column_stack([outcomes.chance_x, outcomes.next_state_x, outcomes.rewards_xk, outcomes.discount_xk])
        resets = np.column_stack([task.start_s[starts], starts, 0 * starts, 0 * starts + 1])
        first_p = np.searchsorted(pair_x, np.arange(states * actions + 2))
        self._table = first_p, np.vstack([steps, resets]), np.ascontiguousarray(task.behavior_sa)
        self.time_limit = 0 if outcomes.ends_x.any() else CONTINUING_EPISODE
        self.legal_sa = None if task.behavior_sa.all() else task.behavior_sa > 0
        self.map_shape = task.map_shape or ()
        if task.initial_weights_f is not None:
            self.first_weight_f = np.repeat(task.initial_weights_f, actions)


class PythonWorld(World):
    discount = _USUAL_DISCOUNT

    def __init__(self, config: GymEnv, agent: ControlAgent, purpose: str, render: bool) -> None:
        self._env = env = Simulator(Order(config, purpose, [render]))
        with closed_if_refused(env):
            if not env.actions.discrete:
                raise MisfitError(f"Linear control needs discrete actions, not {env.actions.space}. Try agent=sac.")
            seen = env.observations.space
            super().__init__(Kind.PYTHON, seen, env.actions.space, coding.of_space(seen, agent), None)
        self.has_time_limit = env.has_time_limit
        self._places = coding.coded_places(seen)
        self._only_copy = np.zeros(1, np.int64)

    def move(self, env: tuple[Any, ...], action: int, streams: Array, seed: int) -> None:
        now_y, weight_a = env[1:3]
        if action == RESET:
            seen = self._env.begin({0: seed})
        else:
            seen = self._env.step(self._only_copy, np.arange(self.actions)[None] == action)
        now_y[REWARD], now_y[ENDS], now_y[IS_CUT] = seen.reward_c[0], seen.terminated_c[0], seen.is_over_c[0]
        now_y[SEEN:] = np.concatenate([seen.observation[place] for place in self._places], axis=None)
        weight_a[:] = 1 / self.actions if seen.legal_ca is None else seen.legal_ca[0] / seen.legal_ca.sum()

    def frame(self, now_y: Array) -> tuple[Array, float]:
        return self._env.frame(0), self._env.describe()[1]

    def close(self) -> None:
        self._env.close()


def cliff() -> Task:
    """Sutton and Barto's (2018) example 6.6. The actions are up, right, down and left."""
    rows, columns, start, goal = 4, 12, 36, 47
    outcomes = []
    for state, action in np.ndindex(rows * columns, 4):
        row = min(max(state // columns + (-1, 0, 1, 0)[action], 0), rows - 1)
        column = min(max(state % columns + (0, 1, 0, -1)[action], 0), columns - 1)
        reached = row * columns + column
        falls = start < reached < goal
        outcomes.append([state, action, start if falls else reached, 1, -100 if falls else -1, reached != goal])
    tables = {"outcomes": outcomes, "behavior": np.full((rows * columns, 4), 0.25), "start": np.eye(48)[start]}
    return build_task(tables, for_control=True, map_shape=(rows, columns))


def open_world(config: EnvConfig, agent: ControlAgent, purpose: str, render: bool = False) -> World:
    if isinstance(config, GymEnv):
        return PythonWorld(config, agent, purpose, render)
    if config.kind not in _BOUNDS:
        coding.refuse_tile_keys(agent)
    if isinstance(config, TaskConfig):
        gyms = GymEnv(**config.model_dump(include={"id", "kwargs"})) if isinstance(config, GymTableConfig) else None
        return TableWorld(unsolved(config, for_control=True), gyms)
    assert isinstance(config, CompiledEnv)
    name = GYMNASIUM_IDS[config.kind]
    drawn_by = GymEnv(id=f"{name}-v{find_highest_version(None, name)}")
    if config.kind == "cliff":
        world: World = TableWorld(cliff(), drawn_by)
    else:
        low, high = np.array(_BOUNDS[config.kind], np.float32)
        box = spaces.Box(low, high)
        world = World(Kind[config.kind.upper()], box, spaces.Discrete(3), coding.of_space(box, agent), drawn_by)
    world.time_limit = config.max_episode_steps or 0
    return world
