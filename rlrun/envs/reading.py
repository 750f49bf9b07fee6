"""What is read from the copies of one agent's env, whether they are separate or one batched env."""

import math
import zlib
from abc import abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rlrun.config.envs import GymEnv
from rlrun.core.errors import InputError, RunError, SettingError
from rlrun.core.types import Array, Rng
from rlrun.envs import masks
from rlrun.envs.actions import ActionCodec
from rlrun.envs.building import closed_if_refused
from rlrun.envs.layout import Layout
from rlrun.envs.screen import frame_rate_of
from rlrun.envs.simulation import Simulation
from rlrun.envs.spaces import Observation, ObservationCodec, in_order_of, refuse_limitless


class Told(NamedTuple):
    """From `info`. A value is NaN for a copy that lacks it, and a key that all lack is left out."""

    metrics: dict[str, Array]
    recorded: dict[str, Array]


NOTHING_TOLD = Told({}, {})


class Seen(NamedTuple):
    """What a reset or a step gave. Each array has a row for each of `copy_c`."""

    copy_c: Array
    observation: Observation
    reward_c: Array
    terminated_c: Array
    is_over_c: Array
    legal_ca: Array | None
    """A flag for each column of an action, if the env gave a mask."""
    digest_c: Array
    """Of the episode so far."""
    told: Told
    offered: set[str]
    """As in `InfoReader`."""
    mask_width: int
    """The length of the mask that the env gives beside its observation; 0 until it has given one."""


class Order(NamedTuple):
    """What a simulator is to be."""

    config: GymEnv
    purpose: str
    renders: list[bool]
    """For each copy, whether it will be filmed."""
    layout: Layout | None = None
    """With this, the env is read as it says, whatever the order of its own Dicts."""
    by_entry: bool = False
    """For its own layout: as in `ActionCodec`."""


class Reading(Simulation):
    """A subclass builds the envs and calls them. The probe takes all its copies for one env."""

    count: int
    latest: Seen
    """What `reset` or `step_at_random` gave."""

    def __init__(self, env: Any, order: Order) -> None:
        super().__init__(env, order.purpose)
        self._config = config = order.config
        with closed_if_refused(self):
            self.layout = self._read_as(order)
            self.actions = self.layout.actions
            if config.action_mask and not self.actions.counts:
                raise InputError(f"env.action_mask=true is for discrete actions, not {self.actions.space}.")
        self.observations = self.layout.observations
        self._masks = masks.Masks(self.observations, self.actions, config.observed_mask)
        is_wanted = bool(self.actions.counts) and not self._masks.places
        self._looks_for_mask = is_wanted if config.action_mask is None else config.action_mask
        self._mask_width = 0
        self._digest_e = np.zeros(self.count, np.int64)

    @abstractmethod
    def _own_layout(self, by_entry: bool) -> Layout: ...

    @abstractmethod
    def begin(self, seeds: dict[int, int]) -> Seen:
        """Reset these copies."""

    @abstractmethod
    def step(self, copy_c: Array, action_ea: Array) -> Seen:
        """Move these copies. There is an action for every copy."""

    def _read_as(self, order: Order) -> Layout:
        own = self._own_layout(order.layout.by_entry if order.layout else order.by_entry)
        # These refuse spaces that cannot be read.
        ActionCodec(own.action_space, own.by_entry)
        ObservationCodec(own.observation_space)
        if self._config.literal:
            own = Layout.literal(own.observation_space, own.action_space, own.flattened)
        else:
            refuse_limitless(own.action_space)
        if order.layout is None:
            return own
        return replace(
            order.layout,
            observation_space=in_order_of(order.layout.observation_space, own.observation_space),
            action_space=in_order_of(order.layout.action_space, own.action_space, "action"),
            flattened=own.flattened,
        )

    def describe(self) -> tuple[Layout, float, int]:
        return self.layout, frame_rate_of(self.env) or 30, self.count

    def _begun(self, copy_c: Array, observation: Observation, told: Told, offered_masks: list[Any] | None) -> Seen:
        self._digest_e[copy_c] = 0
        never_c = np.zeros(len(copy_c), bool)
        return self._see(copy_c, observation, np.zeros(len(copy_c)), never_c, never_c, told, offered_masks)

    def _see(
        self,
        copy_c: Array,
        observation: Observation,
        reward_c: Array,
        terminated_c: Array,
        truncated_c: Array,
        told: Told,
        offered_masks: list[Any] | None,
    ) -> Seen:
        flat_co = self.observations.flatten(observation)
        rewards = reward_c.tolist()
        if not all(map(math.isfinite, rewards)):
            raise RunError(f"The {self.purpose} env returned the reward {reward_c[~np.isfinite(reward_c)][0]}.")
        if not np.isfinite(flat_co).all():
            faulty = flat_co[~np.isfinite(flat_co).all(axis=1)][0]
            raise RunError(f"The {self.purpose} env returned a non-finite observation: {faulty!r}.")
        digests = map(zlib.crc32, flat_co, self._digest_e[copy_c].tolist())
        digests = map(zlib.crc32, [reward.hex().encode() for reward in rewards], digests)
        digest_c = np.fromiter(digests, np.int64, len(copy_c))
        self._digest_e[copy_c] = digest_c
        is_over_c = terminated_c | truncated_c
        legal_ca = self._legal(observation, offered_masks, terminated_c, is_over_c)
        return Seen(
            copy_c,
            observation,
            reward_c,
            terminated_c,
            is_over_c,
            legal_ca,
            digest_c,
            told,
            self.offered,
            self._mask_width,
        )

    def _legal(
        self, observation: Observation, offered: list[Any] | None, terminated_c: Array, is_over_c: Array
    ) -> Array | None:
        """Where an episode has ended with no legal action, all count as legal, so that its value is defined."""
        if offered is None and not (self._masks.places or self._config.action_mask):
            return None
        legal_ca = np.ones((len(is_over_c), self.actions.size), bool)
        rows = np.flatnonzero(~terminated_c).tolist()
        with_mask = [row for row in rows if offered and offered[row] is not None]
        if self._config.action_mask and not (self._masks.places or np.delete(is_over_c, with_mask).all()):
            raise SettingError(f"{masks.ABSENT}. It has: {', '.join(self.first_info()) or 'nothing'}.")
        way_out = masks.IGNORE if with_mask else masks.OPT_OUT
        try:
            if rows and self._masks.places:
                observed = self._masks.observed_in(observation)
                legal_ca[rows] = self._masks.allowed_by([observed[row] for row in rows])
            if offered and with_mask:
                legal_ca[with_mask] &= self._masks.allowed_by([offered[row] for row in with_mask])
                self._mask_width = self._mask_width or len(self._masks.flags(offered[with_mask[0]]))
        except ValueError as error:
            raise SettingError(f"The env's action mask {error}. {way_out}") from None
        is_stuck_c = ~self._masks.leave_a_choice(legal_ca)
        if (is_stuck_c & ~is_over_c).any():
            raise SettingError(f"The {self.purpose} env's action mask {masks.DEAD_END}. {way_out}")
        legal_ca[is_stuck_c] = True
        return legal_ca

    @abstractmethod
    def first_info(self) -> dict[str, Any]:
        """The first copy's latest `info`, by dotted keys."""

    def _follow(self, seen: Seen) -> None:
        self.latest = seen
        self.is_over = bool(seen.is_over_c.any())
        self.digest = int(seen.digest_c.sum())

    def reset(self, seed: int) -> None:
        self._follow(self.begin({0: seed}))

    def step_at_random(self, rng: Rng) -> None:
        action_ea = self.actions.random(rng, self.count, self.latest.legal_ca)
        self._follow(self.step(self.latest.copy_c, action_ea))


def stacked(rows: list[dict[str, Any]]) -> dict[str, Array]:
    """Each copy's values, as a `Told` has them."""
    columns = {}
    for key in {key: None for row in rows for key in row}:
        shapes = sorted({np.shape(row[key]) for row in rows if key in row})
        if len(shapes) > 1:
            raise SettingError(f"env.record: info[{key!r}] should keep one shape, but had {shapes[0]} and {shapes[1]}.")
        gap = np.full(shapes[0], np.nan)
        columns[key] = np.array([row.get(key, gap) for row in rows])
    return columns


def joined(parts: list[Seen], copy_c: Array) -> Seen:
    """From simulators of one copy each."""
    legal_ca = None
    if given := [seen.legal_ca for seen in parts if seen.legal_ca is not None]:
        every = np.ones_like(given[0])
        legal_ca = np.concatenate([every if seen.legal_ca is None else seen.legal_ca for seen in parts])
    told = [
        stacked([{key: values[0] for key, values in table.items()} for table in tables])
        for tables in zip(*(seen.told for seen in parts), strict=True)
    ]
    return Seen(
        copy_c=copy_c,
        observation=[np.concatenate(part) for part in zip(*(seen.observation for seen in parts), strict=True)],
        reward_c=np.concatenate([seen.reward_c for seen in parts]),
        terminated_c=np.concatenate([seen.terminated_c for seen in parts]),
        is_over_c=np.concatenate([seen.is_over_c for seen in parts]),
        legal_ca=legal_ca,
        digest_c=np.concatenate([seen.digest_c for seen in parts]),
        told=Told(*told),
        offered=set().union(*(seen.offered for seen in parts)),
        mask_width=max(seen.mask_width for seen in parts),
    )
