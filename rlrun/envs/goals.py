"""Goal envs, which can say what a step would have paid, and whether it would have ended, under another goal."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv

from rlrun.config.envs import GymEnv
from rlrun.core.seeding import stream
from rlrun.core.types import Array
from rlrun.envs.building import closed_if_refused
from rlrun.envs.episodes import simulator_for
from rlrun.envs.habits import layers_of, outermost
from rlrun.envs.hosting import Host, open_hosts
from rlrun.envs.info import as_array
from rlrun.envs.spaces import ObservationCodec

_TRIAL_STEPS = 200
_LARGEST_ENTRY = 256
"""Numbers in one entry of `info`. Replay keeps a larger one only if env.record names it."""
Info = Mapping[str, Array]
"""By dotted key, with a row for each step; NaN where a step's `info` lacked the key."""
Function = Callable[[Any, Any, Any], Any]


class Places(NamedTuple):
    """Among an observation's parts."""

    achieved: int
    desired: int


class Verdict(NamedTuple):
    reward_j: Array
    terminated_j: Array | None
    """None if the env has no `compute_terminated`."""


def goal_places(observations: ObservationCodec) -> Places | None:
    places = {part.path: place for place, part in enumerate(observations.parts)}
    achieved, desired = places.get(("achieved_goal",)), places.get(("desired_goal",))
    if achieved is None or desired is None or observations.parts[achieved].shape != observations.parts[desired].shape:
        return None
    return Places(achieved, desired)


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = key.split(".")
        inner = nested
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[name] = value
    return nested


def _as_columns(function: Function, achieved: Array, desired: Array, info: Info, infos: Callable[[], Array]) -> Any:
    return function(achieved, desired, _nested(info))


def _as_rows(function: Function, achieved: Array, desired: Array, info: Info, infos: Callable[[], Array]) -> Any:
    """As Stable-Baselines3 calls it."""
    return function(achieved, desired, infos())


def _singly(function: Function, achieved: Array, desired: Array, info: Info, infos: Callable[[], Array]) -> Any:
    return list(map(function, achieved, desired, infos()))


class _Rule:
    """One of the env's functions. Envs differ in how they take a batch, so the ways are tried, quickest first."""

    def __init__(
        self, function: Function, types: Mapping[str, np.dtype[Any]], trial: tuple[Array, Array, Info]
    ) -> None:
        self._function = function
        self._types = types
        self._ways = [_as_columns, _as_rows, _singly]
        answers = {}
        for way in self._ways:
            with suppress(Exception):
                answers[way] = self._call(way, *trial)
        self.works = bool(answers)
        truth = answers.get(_singly, next(iter(answers.values()), np.nan))
        self._ways = [way for way in answers if np.allclose(answers[way], truth)] or [_singly]

    def _call(self, way: Any, achieved: Array, desired: Array, info: Info) -> Array:
        typed = {key: np.nan_to_num(values).astype(self._types.get(key, values.dtype)) for key, values in info.items()}

        def infos() -> Array:
            rows: list[dict[str, Any]] = [{} for _ in achieved]
            for key, values in info.items():
                for row in np.flatnonzero(~np.isnan(values).reshape(len(rows), -1).all(axis=1)).tolist():
                    rows[row][key] = typed[key][row]
            return np.array(list(map(_nested, rows)) if any("." in key for key in info) else rows)

        answer = as_array(way(self._function, achieved, desired, typed, infos))
        return np.broadcast_to(answer.astype(np.float64).ravel(), len(achieved))

    def __call__(self, achieved: Array, desired: Array, info: Info) -> Array:
        # A column cannot say that some steps lack its key.
        has_gaps = any(np.isnan(values).any() for values in info.values())
        way = next((way for way in self._ways if not (has_gaps and way is _as_columns)), self._ways[0])
        return self._call(way, achieved, desired, info)


class Judge:
    """Asks an env of its own, so that training's copies are left alone. With `env.isolate` it has a process."""

    def __init__(self, config: GymEnv, seed: int) -> None:
        self._simulator = simulator = simulator_for(config, "training", False)
        self._layers = simulator.layers + layers_of((outermost(simulator.layers, "envs") or [None])[0])
        outside = takewhile(lambda layer: not hasattr(layer, "compute_reward"), self._layers)
        self._outside = [layer for layer in outside if isinstance(layer, gymnasium.RewardWrapper)]
        self._types: dict[str, np.dtype[Any]] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._reward: _Rule | None = None
        self._ending: _Rule | None = None
        places = goal_places(simulator.observations)
        reward = self._function("compute_reward")
        if not (places and reward):
            return
        with closed_if_refused(self):
            trial = self._try_out(places, config.record, seed)
        self._reward = _Rule(reward, self._types, trial)
        if ending := self._function("compute_terminated"):
            rule = _Rule(ending, self._types, trial)
            # Gymnasium-Robotics' base class only declares it.
            self._ending = rule if rule.works else None

    def _function(self, name: str) -> Function | None:
        remote = next((layer for layer in self._layers if isinstance(layer, AsyncVectorEnv)), None)
        if remote and all(remote.call("has_wrapper_attr", name)):
            return lambda *arguments: remote.call(name, *arguments)[0]
        function: Function | None = outermost(self._layers, name)
        return function

    def _try_out(self, places: Places, recorded: list[str], seed: int) -> tuple[Array, Array, Info]:
        """Random steps, each under its own goal and then under the one that it achieved."""
        simulator, rng = self._simulator, stream(seed, "goals")
        achieved, desired, infos = [], [], []
        for _ in range(_TRIAL_STEPS):
            if simulator.is_over:
                simulator.reset(int(rng.integers(2**31)))
            simulator.step_at_random(rng)
            achieved.append(simulator.latest.observation[places.achieved][0])
            desired.append(simulator.latest.observation[places.desired][0])
            infos.append(simulator.first_info())
        info = {}
        for key in sorted({key for one in infos for key in one}):
            with suppress(ValueError, TypeError):
                given = np.array([as_array(one[key]) for one in infos if key in one])
                if given.dtype.kind in "biuf" and (0 < given[0].size <= _LARGEST_ENTRY or key in recorded):
                    self._types[key] = given.dtype
                    self._shapes[key] = given.shape[1:]
                    gap = np.full(given.shape[1:], np.nan)
                    info[key] = np.array([as_array(one.get(key, gap)) for one in infos * 2], np.float32)
        return np.array(achieved * 2), np.array(desired + achieved), info

    def describe(self) -> dict[str, tuple[int, ...]] | None:
        """The shape of each entry of `info` that the env's functions may read; None if it is no goal env."""
        return self._shapes if self._reward else None

    def judge(self, achieved: Array, desired: Array, info: Info) -> Verdict:
        assert self._reward
        reward_j = self._reward(achieved, desired, info)
        for wrapper in reversed(self._outside):
            values, place_j = np.unique(reward_j, return_inverse=True)
            reward_j = np.array([float(wrapper.reward(value)) for value in values])[place_j]
        return Verdict(reward_j, self._ending(achieved, desired, info) > 0 if self._ending else None)

    def close(self) -> None:
        self._simulator.close()


class Goals(NamedTuple):
    judge: Host
    places: Places
    info_shapes: dict[str, tuple[int, ...]]


def open_goals(config: GymEnv, observations: ObservationCodec, seed: int) -> Goals | None:
    """None if it is no goal env."""
    if not (places := goal_places(observations)):
        return None
    ((judge, info_shapes),) = open_hosts(config.isolate, Judge, [(config, seed)])
    if info_shapes is None:
        judge.close()
        return None
    return Goals(judge, places, info_shapes)
