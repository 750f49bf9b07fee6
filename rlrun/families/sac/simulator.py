"""One Gymnasium env, and all that is read from it. With `env.isolate` this lives in the env's process."""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np
from gymnasium.wrappers import TimeLimit

from rlrun.config.envs import GymEnv
from rlrun.core.errors import InputError, RunError, SettingError
from rlrun.core.types import Array, Metrics, Rng
from rlrun.envs import masks
from rlrun.envs.common import GYM_TIME_LIMIT
from rlrun.envs.gym_env import layers_of, make_env
from rlrun.envs.info import InfoReader
from rlrun.envs.mismatch import Flaw, flaws_in
from rlrun.envs.screen import frame_of
from rlrun.envs.spaces import ActionCodec, Observation, ObservationCodec, Space, parts_of, rebuild_space


class Description(NamedTuple):
    observation_space: Space
    action_space: Space
    frames_per_second: float


class Seen(NamedTuple):
    """What a reset or a step gave."""

    observation: Observation
    reward: float
    terminated: bool
    is_over: bool
    legal: Array | None
    """A flag for each discrete choice, if the env has masks."""
    mask_width: int
    """The length of the mask as `env.action_mask` found it."""
    digest: int
    """Of the episode so far."""
    metrics: Metrics
    offered: set[str]
    """As in `InfoReader`."""


def _standard(codec: ObservationCodec | ActionCodec) -> Space:
    """An env's own subclass of a space may not pickle."""
    kinds = [type(codec.space), *(type(part.space) for part in parts_of(codec.space))]
    is_standard = all(kind.__module__.startswith("gymnasium.") for kind in kinds)
    return codec.space if is_standard else rebuild_space(codec.description)


class Simulator:
    time_limit_advice = GYM_TIME_LIMIT

    def __init__(self, config: GymEnv, purpose: str, render: bool = False) -> None:
        self.env, self._config, self._purpose = make_env(config, render), config, purpose
        try:
            self.observations = ObservationCodec(self.env.observation_space)
            self.actions = ActionCodec(self.env.action_space)
            if config.action_mask and not self.actions.discrete:
                raise InputError(f"env.action_mask=true is for discrete actions, not {self.env.action_space}.")
        except InputError:
            self.close()
            raise
        self._masks, self.info = (
            masks.Masks(self.observations, self.actions, config.observed_mask),
            InfoReader(config.metrics),
        )
        self._layers = layers_of(self.env)
        self.has_time_limit = any(isinstance(layer, TimeLimit) for layer in self._layers)
        self.examining, self.is_over, self._mask_width = False, True, 0
        self.flaws: dict[str, Flaw] = {}

    def describe(self) -> Description:
        speed = (getattr(self.env, "metadata", None) or {}).get("render_fps") or 30
        return Description(_standard(self.observations), _standard(self.actions), speed)

    def reset(self, seed: int) -> Seen:
        self._digest = 0
        self.info.begin()
        result = self.env.reset(seed=seed)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise SettingError("The env's reset() should give (observation, info), as Gymnasium's do.")
        return self._see(result[0], 0.0, False, False, result[1])

    def step(self, action: Any) -> Seen:
        result = self.env.step(action)
        if len(result) != 5:
            raise SettingError("The env's step() should give (observation, reward, terminated, truncated, info).")
        observation, reward, terminated, truncated, info = result
        if reward is None or np.asarray(reward).size != 1:
            raise SettingError(
                f"The env's reward should be one number, not {reward!r}. A wrapper can make one: "
                "gymnasium.wrappers.TransformReward, or rlrun.wrappers.DistanceReward."
            )
        return self._see(observation, float(np.asarray(reward).item()), bool(terminated), bool(truncated), info)

    def _see(self, observation: Any, reward: float, terminated: bool, truncated: bool, info: Any) -> Seen:
        if self.examining:
            self._examine(observation, info)
        flat, parts = self.observations.encode(observation), self.observations.split(observation)
        if not math.isfinite(reward):
            raise RunError(f"The {self._purpose} env returned the reward {reward}.")
        if not np.isfinite(flat).all():
            raise RunError(f"The {self._purpose} env returned a non-finite observation: {observation!r}.")
        self._digest = zlib.crc32(flat.tobytes() + reward.hex().encode(), self._digest)
        self.is_over = terminated or truncated
        self.info.read(info)
        self._legal = legal = self._read_masks(parts, info, terminated) if self._is_masked else None
        told = self._mask_width, self._digest, self.info.values, self.info.offered
        return Seen(parts, reward, terminated, self.is_over, legal, *told)

    @property
    def _is_masked(self) -> bool:
        return self._config.action_mask or bool(self._masks.places)

    def _read_masks(self, observation: Observation, info: Any, terminated: bool) -> Array:
        """Where an episode has ended with none, every action counts as legal, so that its value is defined."""
        mask = None
        if self._config.action_mask and not terminated:
            mask = masks.offered_by(self._layers, info)
            if mask is None and not (self.is_over or self._masks.places):
                raise SettingError(
                    f'env.action_mask=true, but the env has no action_masks(), and its info has no "{masks.KEY}". '
                    f"It has: {', '.join(map(str, info)) or 'nothing'}."
                )
        try:
            legal = None if terminated else self._masks.legal(observation, mask)
        except ValueError as error:
            raise SettingError(
                f"The env's action mask {error}. {masks.OPT_OUT if mask is None else ''}".strip()
            ) from None
        if mask is not None and not self._mask_width:
            self._mask_width = len(self._masks.flags(mask))
        if legal is not None and legal.any():
            return legal
        if not self.is_over:
            raise SettingError(
                f"The {self._purpose} env's action mask allows no legal action, but its episode has not ended. "
                "End the episode there, or keep one action legal."
            )
        return np.ones(self.actions.size, bool)

    def _examine(self, observation: Any, info: Any) -> None:
        found, given = flaws_in(self.observations, observation), self._masks
        if tuple(getattr(observation, "shape", ())) == (1, *(self.observations.space.shape or [None])):
            found["batch"] = Flaw(
                "The env's observations have a batch axis. If its actions need one too, add "
                "env.wrappers=[rlrun.wrappers.BatchOfOne].",
                False,
            )
        inner = [layer.observation_space for layer in self._layers if hasattr(layer, "observation_space")]
        if (
            self.actions.discrete
            and not self._is_masked
            and any(masks.KEY in part.path for space in inner for part in parts_of(space))
        ):
            cause = "A wrapper hides it" if not given.entry_width else "env.observed_mask is false"
            found["mask"] = Flaw(f"The env's observation has an {masks.KEY}, which is not obeyed. {cause}.", False)
        if given.entry_width and self._config.observed_mask and not given.places:
            found["mask"] = Flaw(masks.misfit(given.entry_width, self.actions.space), self.actions.discrete)
        offers_mask = masks.KEY in (info or {}) or any(hasattr(layer, "action_masks") for layer in self._layers)
        if offers_mask and self.actions.discrete and not self._is_masked:
            found["mask"] = Flaw(masks.NOT_ASKED_FOR, False)
        self.flaws = found | self.flaws | {name: flaw for name, flaw in found.items() if flaw.is_fatal}

    @property
    def offered(self) -> set[str]:
        return self.info.offered

    def step_at_random(self, rng: Rng) -> Seen:
        return self.step(self.actions.decode(self.actions.random(rng, self._legal)))

    def fingerprint(self) -> tuple[int, bool]:
        return self._digest, self.is_over

    def render(self) -> Array:
        return frame_of(self.env)

    def close(self) -> None:
        self.env.close()
