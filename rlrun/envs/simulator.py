"""One Gymnasium env, and all that is read from it."""

import math
import zlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rlrun.config.envs import GymEnv
from rlrun.core.errors import InputError, RunError, SettingError
from rlrun.core.types import Array, Metrics, Rng
from rlrun.envs import masks
from rlrun.envs.building import closed_if_refused
from rlrun.envs.gym_env import make_env
from rlrun.envs.info import InfoReader
from rlrun.envs.layout import Layout
from rlrun.envs.mismatch import Flaw, PrecisionWatch, flaws_in
from rlrun.envs.screen import frame_rate_of
from rlrun.envs.simulation import Simulation
from rlrun.envs.spaces import ActionCodec, Observation, ObservationCodec, in_order_of, refuse_limitless


class Seen(NamedTuple):
    """What a reset or a step gave."""

    observation: Observation
    reward: float
    terminated: bool
    is_over: bool
    legal: Array | None
    """A flag for each discrete choice, if the env gave a mask."""
    mask_width: int
    """The length of the mask that the env gives beside its observation; 0 until it has given one."""
    digest: int
    """Of the episode so far."""
    metrics: Metrics
    offered: set[str]
    """As in `InfoReader`."""
    recorded: dict[str, Array]


class Simulator(Simulation):
    """With a `layout`, the env is read as that says, whatever the order of its own Dicts."""

    def __init__(self, config: GymEnv, purpose: str, render: bool = False, layout: Layout | None = None) -> None:
        env = make_env(config, render, purpose == "evaluation", layout.flattened if layout else None)
        super().__init__(env, purpose)
        self._config = config
        with closed_if_refused(self):
            self.actions = ActionCodec(self.env.action_space)
            self._layout = self._read_as(layout)
            if config.action_mask and not self.actions.discrete:
                raise InputError(f"env.action_mask=true is for discrete actions, not {self.env.action_space}.")
        self.observations = self._layout.observations
        self._masks = masks.Masks(self.observations, self.actions, config.observed_mask)
        is_wanted = self.actions.discrete and not self._masks.places
        self._looks_for_mask = is_wanted if config.action_mask is None else config.action_mask
        self._mask_width = 0
        self._info = InfoReader(config.metrics, config.record)
        self._precision = PrecisionWatch(self.observations.space)

    def _read_as(self, wanted: Layout | None) -> Layout:
        # This refuses spaces that cannot be read.
        ObservationCodec(self.env.observation_space)
        own = Layout.of(self.layers)
        if self._config.literal:
            own = Layout.literal(own.observation_space, own.action_space, own.flattened)
        else:
            refuse_limitless(own.action_space)
        if wanted is None:
            return own
        return replace(
            wanted,
            observation_space=in_order_of(wanted.observation_space, own.observation_space),
            action_space=in_order_of(wanted.action_space, own.action_space, "action"),
            flattened=own.flattened,
        )

    def describe(self) -> tuple[Layout, float]:
        return self._layout, frame_rate_of(self.env) or 30

    def reset(self, seed: int) -> Seen:
        self.digest = 0
        self._info.begin()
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
            self._examine(observation)
        flat = self.observations.encode(observation)
        parts = self.observations.split(observation)
        if not math.isfinite(reward):
            raise RunError(f"The {self.purpose} env returned the reward {reward}.")
        if not np.isfinite(flat).all():
            raise RunError(f"The {self.purpose} env returned a non-finite observation: {observation!r}.")
        self.digest = zlib.crc32(flat.tobytes() + reward.hex().encode(), self.digest)
        self.is_over = terminated or truncated
        self._info.read(info)
        self._legal = None if terminated else self._read_masks(observation, parts, info)
        told = self._info.values, self._info.offered, self._info.recorded
        return Seen(parts, reward, terminated, self.is_over, self._legal, self._mask_width, self.digest, *told)

    def _offered_mask(self, observation: Any, info: Any) -> Any:
        mask = masks.offered_by(self.layers, info)
        if mask is None and self._config.observed_mask:
            mask = masks.undeclared_in(observation, self.observations.space)
        if mask is None and self._config.action_mask and not (self.is_over or self._masks.places):
            raise SettingError(f"{masks.ABSENT}. It has: {', '.join(map(str, info)) or 'nothing'}.")
        return mask

    def _read_masks(self, observation: Any, parts: Observation, info: Any) -> Array | None:
        """Where an episode has ended with none, every action counts as legal, so that its value is defined."""
        mask = self._offered_mask(observation, info) if self._looks_for_mask else None
        if mask is None and not self._masks.places:
            return None
        way_out = masks.OPT_OUT if mask is None else masks.IGNORE
        try:
            legal = self._masks.legal(parts, mask)
        except ValueError as error:
            raise SettingError(f"The env's action mask {error}. {way_out}") from None
        if mask is not None and not self._mask_width:
            self._mask_width = len(self._masks.flags(mask))
        if legal is not None and legal.any():
            return legal
        if not self.is_over:
            raise SettingError(f"The {self.purpose} env's action mask {masks.DEAD_END}. {way_out}")
        return None

    def _examine(self, observation: Any) -> None:
        found = flaws_in(self.observations, observation)
        given = self._masks
        if tuple(getattr(observation, "shape", ())) == (1, *(self.observations.space.shape or [None])):
            found["batch"] = Flaw(
                "The env's observations have a batch axis. If its actions need one too, add "
                "env.wrappers=[rlrun.wrappers.BatchOfOne].",
                False,
            )
        is_stacked = masks.hiding_place(self.layers) is not None
        if given.entry_width and self._config.observed_mask and not (given.places or is_stacked):
            found |= masks.misfit(given.entry_width, self.actions.space)
        self.note_flaws(found)
        if not (self._config.literal or any(flaw.is_fatal for flaw in found.values())):
            self._precision.note(observation)

    def flaws(self) -> list[Flaw]:
        return super().flaws() + self._precision.flaws()

    @property
    def offered(self) -> set[str]:
        return self._info.offered

    def step_at_random(self, rng: Rng) -> Seen:
        return self.step(self.actions.decode(self.actions.random(rng, self._legal)))
