"""Evaluating any `Policy`, such as that of a user's own trainer."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.config.envs import EpisodicEnv, GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.seeding import derive_seed
from rlrun.core.trainer import Policy, Recording
from rlrun.core.types import Array, Metrics, Rng
from rlrun.envs import masks
from rlrun.envs.building import takes
from rlrun.envs.gym_env import make_env_for_users_agent
from rlrun.envs.habits import layers_of
from rlrun.envs.info import InfoReader, InfoWatch
from rlrun.envs.screen import frame_of, frame_rate_of
from rlrun.experience.matches import Evaluation, Match, Row, info_columns


def ask(policy: Policy, observation: Any, reward: Any, deterministic: bool, mask: Any = None) -> Any:
    """A user's `act` may leave out the optional arguments that it has no use for."""
    optional = {"reward": reward, "deterministic": deterministic}
    if mask is not None:
        if not takes(policy.act, "mask"):
            raise InputError("env.action_mask=true needs a policy whose act() has an argument called mask.")
        optional["mask"] = mask
    return policy.act(observation, **{key: value for key, value in optional.items() if takes(policy.act, key)})


def play_back(config: RunConfig, open_match: Callable[[int, int], Match], recording: Recording | None) -> Metrics:
    """One episode at a time, since a policy has one memory."""
    options = config.eval_env
    assert isinstance(options, EpisodicEnv)
    watch = InfoWatch(options.awaited_keys)
    with closing(Evaluation(config, open_match, 1, watch)) as evaluation:
        metrics = evaluation.play(recording)
    watch.insist()
    return metrics


class _AsItIs(Match):
    """A Gymnasium env of any spaces, whose observations go to the policy untouched."""

    def __init__(self, config: RunConfig, policy: Policy, is_filmed: bool) -> None:
        options = config.eval_env
        assert isinstance(options, GymEnv)
        self._seed = config.eval_seed
        self._policy = policy
        self._env = make_env_for_users_agent(options, is_filmed, for_scores=True)
        self._reader = InfoReader(options.metrics, options.record)
        self._is_masked = options.action_mask
        if self._is_masked is None:
            self._is_masked = takes(policy.act, "mask") and not isinstance(self._env.action_space, spaces.Box)
        self.frames_per_second = frame_rate_of(self._env) or 30

    def begin(self, episodes: range) -> None:
        self._observation, self._info = self._env.reset(seed=derive_seed(self._seed, "evaluation", episodes[0]))
        self._policy.reset()
        self._reader.begin()
        self._reader.read(self._info)
        self._reward = 0.0
        self._totals = {"return": 0.0, "length": 0}
        self._is_over = False

    def playing(self) -> list[int]:
        return [] if self._is_over else [0]

    def step(self, rngs: list[Rng] | None, is_traced: bool) -> dict[int, Row]:
        env = self._env
        row = info_columns(self._reader.recorded)
        if is_traced:
            row["observations"] = np.array(spaces.flatten(env.observation_space, self._observation))
        mask = masks.offered_by(layers_of(env), self._info) if self._is_masked else None
        action = ask(self._policy, self._observation, self._reward, rngs is None, mask)
        self._observation, reward, terminated, truncated, self._info = env.step(action)
        self._reader.read(self._info)
        self._reward = float(np.asarray(reward).item())
        self._totals["return"] += self._reward
        self._totals["length"] += 1
        self._is_over = terminated or truncated
        if not is_traced:
            return {}
        memory = np.array(getattr(self._policy, "state", None))
        if memory.dtype.kind in "biuf":
            row["states"] = memory
        return {0: row | {"actions": np.array(action), "rewards": self._reward}}

    def frame(self, copy: int) -> Array:
        return frame_of(self._env)

    def score(self, copy: int) -> tuple[Metrics, set[str]]:
        return self._totals | self._reader.values, self._reader.offered

    def close(self) -> None:
        self._env.close()


def play(config: RunConfig, policy: Policy, recording: Recording | None) -> Metrics:
    return play_back(config, lambda _, filmed: _AsItIs(config, policy, filmed > 0), recording)
