"""Separate copies of a Gymnasium env, which share a process."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from rlrun.config.tree import flatten
from rlrun.core.errors import SettingError
from rlrun.core.types import Array
from rlrun.envs import masks
from rlrun.envs.gym_env import make_env
from rlrun.envs.habits import copied, layers_of, outermost
from rlrun.envs.info import InfoReader
from rlrun.envs.layout import Layout
from rlrun.envs.mismatch import Flaw, PrecisionWatch, flaws_in
from rlrun.envs.reading import NOTHING_TOLD, Order, Reading, Seen, Told, stacked
from rlrun.envs.screen import frame_of
from rlrun.envs.spaces import in_order_of

_PLAIN_NUMBERS = frozenset({float, int, np.float32, np.float64, np.int64})


def _number(reward: Any) -> float:
    if reward is None or np.asarray(reward).size != 1:
        raise SettingError(
            f"The env's reward should be one number, not {reward!r}. A wrapper can make one: "
            "gymnasium.wrappers.TransformReward, or rlrun.wrappers.DistanceReward."
        )
    return float(np.asarray(reward).item())


def _flags(flags: Sequence[Any]) -> Array:
    return np.fromiter(map(bool, flags), bool, len(flags))


class Simulator(Reading):
    def __init__(self, order: Order) -> None:
        self.count = len(order.renders)
        self._envs: list[Any] = []
        with ExitStack() as self._open:
            super().__init__(self._add_env(order, order.layout), order)
            while len(self._envs) < self.count:
                in_order_of(self.layout.observation_space, self._add_env(order, self.layout).observation_space)
            self._open = self._open.pop_all()
        self._layers = [layers_of(env) for env in self._envs]
        self._has_mask_method = outermost(self.layers, "action_masks") is not None
        self._readers = [InfoReader(order.config.metrics, order.config.record) for _ in self._envs]
        self._precision = PrecisionWatch(self.observations.space)

    def _add_env(self, order: Order, layout: Layout | None) -> Any:
        render = order.renders[len(self._envs)]
        env = make_env(order.config, render, order.purpose == "evaluation", layout.flattened if layout else None)
        self._open.callback(env.close)
        self._envs.append(env)
        return env

    def _own_layout(self, by_entry: bool) -> Layout:
        return Layout.of(self.layers, by_entry)

    def begin(self, seeds: dict[int, int]) -> Seen:
        results = [self._envs[copy].reset(seed=seed) for copy, seed in seeds.items()]
        if not all(isinstance(result, tuple | list) and len(result) == 2 for result in results):
            raise SettingError("The env's reset() should give (observation, info), as Gymnasium's do.")
        for copy in seeds:
            self._readers[copy].begin()
        observations, infos = zip(*results, strict=True)
        observation, told, offered_masks = self._read(list(seeds), observations, infos)
        return self._begun(np.array(list(seeds)), observation, told, offered_masks)

    def step(self, copy_c: Array, action_ea: Array) -> Seen:
        copies = copy_c.tolist()
        actions = self.actions.each(action_ea)
        results = [self._envs[copy].step(actions[copy]) for copy in copies]
        if set(map(len, results)) != {5}:
            raise SettingError("The env's step() should give (observation, reward, terminated, truncated, info).")
        observations, rewards, terminations, truncations, infos = zip(*results, strict=True)
        if not _PLAIN_NUMBERS.issuperset(map(type, rewards)):
            rewards = tuple(map(_number, rewards))
        observation, told, offered_masks = self._read(copies, observations, infos)
        reward_c = np.array(rewards, np.float64)
        return self._see(copy_c, observation, reward_c, _flags(terminations), _flags(truncations), told, offered_masks)

    def _read(
        self, copies: list[int], observations: Sequence[Any], infos: Sequence[Any]
    ) -> tuple[list[Array], Told, list[Any] | None]:
        self._infos = infos
        if self.examining:
            self._examine(observations[0])
        observation = self.observations.stack(observations)
        return observation, self._told(copies, infos), self._offered_masks(copies, observations, infos)

    def _told(self, copies: list[int], infos: Sequence[Any]) -> Told:
        if not (self._config.metrics or self._config.record):
            return NOTHING_TOLD
        readers = [self._readers[copy] for copy in copies]
        for reader, info in zip(readers, infos, strict=True):
            reader.read(info)
        return Told(stacked([one.values for one in readers]), stacked([one.recorded for one in readers]))

    def _offered_masks(self, copies: list[int], observations: Sequence[Any], infos: Sequence[Any]) -> list[Any] | None:
        may_be_undeclared = self._config.observed_mask and isinstance(observations[0], dict)
        if not (self._looks_for_mask and (self._has_mask_method or may_be_undeclared or any(infos))):
            return None
        offered = []
        for copy, observation, info in zip(copies, observations, infos, strict=True):
            mask = masks.offered_by(self._layers[copy] if self._has_mask_method else [], info)
            if mask is None and may_be_undeclared:
                mask = masks.undeclared_in(observation, self.observations.space)
            offered.append(mask)
        return offered if any(mask is not None for mask in offered) else None

    def first_info(self) -> dict[str, Any]:
        info = self._infos[0]
        return copied(flatten(info)) if isinstance(info, Mapping) else {}

    def _examine(self, observation: Any) -> None:
        found = flaws_in(self.observations, observation)
        given = self._masks
        if tuple(getattr(observation, "shape", ())) == (1, *(self.observations.space.shape or [None])):
            found["batch"] = Flaw(
                "The env's observations have a batch axis. If its actions need one too, add env.batched=true, "
                "or env.wrappers=[rlrun.wrappers.BatchOfOne].",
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
        if not (self._config.metrics or self._config.record):
            return set()
        return set().union(*(reader.offered for reader in self._readers))

    def frame(self, copy: int) -> Array:
        return frame_of(self._envs[copy])

    def close(self) -> None:
        self._open.close()
