"""Gymnasium envs, whose episodes can be saved and restored."""

import copy
import math
import zlib
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import TransformObservation

from rlrun.core.errors import InputError, RunError, explain, import_extra, warn
from rlrun.core.seeding import derive_seed
from rlrun.core.trainer import Recording
from rlrun.core.types import Array, State
from rlrun.envs.common import MAX_EPISODE_STEPS, UNRESTORABLE, draw_without_screen
from rlrun.envs.spaces import ActionCodec, ObservationCodec
from rlrun.families.sac.config import GymEnv

Env = gymnasium.Env[Any, Any]

ENDLESS = (
    f"An evaluation episode passed {MAX_EPISODE_STEPS:,} steps. "
    "Set env.kwargs.max_episode_steps, or use eval.mode=interleaved."
)


def make_env(config: GymEnv, render: bool = False) -> Env:
    # An env may change what it is given.
    kwargs = copy.deepcopy(config.kwargs)
    # 1e3 is a float, and Gymnasium insists on an int.
    if isinstance(limit := kwargs.get("max_episode_steps"), float) and limit.is_integer():
        kwargs["max_episode_steps"] = int(limit)
    if render:
        draw_without_screen()
        import_extra("pygame", "Drawing a Gymnasium env", "video")
        kwargs["render_mode"] = "rgb_array"
    try:
        env = gymnasium.make(config.id, **{"disable_env_checker": True, **kwargs})
    except Exception as error:
        raise InputError(f"env.id={config.id} cannot be made. {explain(error)}") from error
    if config.observe is None:
        return env
    space, keep = env.observation_space, config.observe
    if not isinstance(space, gymnasium.spaces.Box) or len(space.shape) != 1 or max(keep) >= space.shape[0]:
        env.close()
        raise InputError(f"env.observe={keep} should index a vector, but {config.id} observes {space}.")
    kept = gymnasium.spaces.Box(space.low[keep], space.high[keep], dtype=space.dtype.type)
    return TransformObservation(env, lambda observation: np.asarray(observation)[keep], kept)


def film(env: Env, episode: int, recording: Recording) -> None:
    if episode < recording.filmed_episodes:
        recording.frames_per_second = env.metadata.get("render_fps") or 30
        recording.add_frame(episode, np.array(env.render()))


class Episodes:
    """One env playing a numbered series of episodes. Actions are in the networks' form.

    Each episode has a seed of its own, so the one in progress can be restored by replaying its
    actions. Copying the env would not do: many drop their state when copied.
    """

    def __init__(self, config: GymEnv, seed: int, purpose: str, render: bool = False) -> None:
        self.env = make_env(config, render)
        self.seed, self.purpose = seed, purpose
        try:
            self.observations = ObservationCodec(self.env.observation_space)
            self.actions = ActionCodec(self.env.action_space)
        except InputError:
            self.close()
            raise
        self.index = -1
        self.running = False
        self._forget()

    def _forget(self) -> None:
        self.total_reward, self.length, self._digest = 0.0, 0, 0
        self.previous_action = np.zeros(self.actions.size, np.float32)
        # Packed, since an env without a time limit keeps adding to it.
        self._history = bytearray()

    def begin(self, index: int | None = None) -> None:
        """Start episode `index`; by default the next."""
        self.index = self.index + 1 if index is None else index
        self._forget()
        observation, _ = self.env.reset(seed=derive_seed(self.seed, self.purpose, self.index))
        self._observe(observation, 0.0)
        self.running = True

    def step(self, action: Array) -> bool:
        """True if the episode has terminated, which a time limit is not."""
        observation, reward, terminated, truncated, _ = self.env.step(self.actions.decode(action))
        self._history += action.astype(np.float32, copy=False).tobytes()
        self.previous_action, self.length = action, self.length + 1
        self._observe(observation, float(np.asarray(reward).item()))
        self.total_reward += self.reward
        self.running = not (terminated or truncated)
        return bool(terminated)

    def _observe(self, observation: Any, reward: float) -> None:
        self.flat_observation, self.reward = self.observations.encode(observation), reward
        self.observation = self.observations.split(observation)
        if not math.isfinite(reward):
            raise RunError(f"The {self.purpose} env returned the reward {reward}.")
        if not np.isfinite(self.flat_observation).all():
            raise RunError(f"The {self.purpose} env returned a non-finite observation: {observation!r}.")
        self._digest = zlib.crc32(self.flat_observation.tobytes() + reward.hex().encode(), self._digest)

    def state(self) -> State:
        packed = bytes(self._history) if self.running else b""
        actions = np.frombuffer(packed, np.float32).reshape(-1, self.actions.size)
        return {"index": self.index, "running": self.running, "actions": actions, "digest": self._digest}

    def restore(self, state: State) -> None:
        """Afterwards `running` is false if the episode had ended or could not be replayed."""
        self.index, self.running, self._digest = state["index"], False, state["digest"]
        if not state["running"]:
            return
        self.begin(self.index)
        for action in state["actions"]:
            if self.running:
                self.step(action)
        if not self.running or self._digest != state["digest"]:
            warn(UNRESTORABLE.format(self.purpose))
            self.running = False

    def close(self) -> None:
        self.env.close()
