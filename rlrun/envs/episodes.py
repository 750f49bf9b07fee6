"""Gymnasium envs, whose episodes can be saved and restored."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from rlrun.config.envs import GymEnv
from rlrun.core.types import Array, Metrics, State
from rlrun.envs.history import History, replay
from rlrun.envs.hosting import Host, close_all, open_hosts
from rlrun.envs.layout import Layout
from rlrun.envs.masks import Masks
from rlrun.envs.simulator import Seen, Simulator
from rlrun.envs.spaces import ActionCodec


class Episodes(History):
    """One copy of an env, playing numbered episodes. Actions are in the networks' form."""

    def __init__(self, config: GymEnv, seed: int, purpose: str, host: Host, layout: Layout, speed: float) -> None:
        self.host = host
        self.layout = layout
        self.frames_per_second = speed
        self.observations = self.layout.observations
        self.actions = ActionCodec(self.layout.action_space)
        super().__init__(seed, purpose, (self.actions.size,), np.float32)
        self._metrics = config.metrics
        has_entry = bool(Masks(self.observations, self.actions, config.observed_mask).places)
        self._is_surely_masked = bool(config.action_mask) or has_entry
        self.may_be_masked = self._is_surely_masked or (config.action_mask is None and self.actions.discrete)
        """An env need not say beforehand that its `info` will have a mask."""
        self.mask_width = 0
        self._forget()

    @classmethod
    def open(
        cls, config: GymEnv, seed: int, purpose: str, renders: Sequence[bool] = (False,), layout: Layout | None = None
    ) -> list[Self]:
        """A copy for each entry of `renders`, which says whether it will be filmed.

        All are read by `layout`, or else by the first one's own.
        """
        hosts = open_hosts(config.isolate, Simulator, [(config, purpose, render, layout) for render in renders])
        envs = [cls(config, seed, purpose, host, *description) for host, description in hosts]
        if layout or all(env.layout.reads_like(envs[0].layout) for env in envs):
            return envs
        close_envs(envs)
        return cls.open(config, seed, purpose, renders, envs[0].layout)

    @property
    def is_masked(self) -> bool:
        return self._is_surely_masked or self.mask_width > 0

    def _forget(self) -> None:
        self.total_reward = 0.0
        self.previous_action = np.zeros(self.actions.size, np.float32)
        self.action_under_way: Array | None = None

    def start_episode(self, index: int) -> None:
        """`finish` completes this, or `start_step`. Meanwhile an isolated env works by itself."""
        self._forget()
        self.host.send("reset", self.turn_to(index))

    def start_step(self, action: Array) -> None:
        self.action_under_way = action
        self.host.send("step", self.actions.decode(action))

    def finish(self) -> None:
        self.seen: Seen = self.host.receive()
        self.running = not self.seen.is_over
        self.digest = self.seen.digest
        self.mask_width = self.mask_width or self.seen.mask_width
        if self.action_under_way is not None:
            self.add(self.action_under_way)
            self.total_reward += self.seen.reward
            self.previous_action = self.action_under_way
            self.action_under_way = None

    def begin(self, index: int) -> None:
        self.start_episode(index)
        self.finish()

    def step(self, action: Array) -> None:
        self.start_step(action)
        self.finish()

    def score(self) -> Metrics:
        metrics = {key: self.seen.metrics.get(key, np.nan) for key in self._metrics}
        return {"return": self.total_reward, "length": self.length, **metrics}

    def state(self) -> State:
        return super().state() | {"under_way": self.action_under_way, "mask_width": self.mask_width}

    def restore(self, state: State, resumes: bool = True) -> None:
        """Afterwards `running` is false if the episode had ended, could not be replayed, or is not to be resumed."""
        self.mask_width = state.get("mask_width", 0)
        under_way = state.get("under_way")
        actions = [*state["actions"], under_way]

        def stop_before_an_illegal_action() -> None:
            action = actions[self.length]
            if not (action is None or self.seen.legal is None or self.seen.legal[action.argmax()]):
                self.running = False

        def begin(episodes: dict[int, int]) -> None:
            self.begin(episodes[0])
            stop_before_an_illegal_action()

        def step(due: dict[int, Array]) -> None:
            self.step(due[0])
            stop_before_an_illegal_action()

        replay([self], [state | {"running": state["running"] and resumes}], begin, step)
        if self.running and under_way is not None:
            self.start_step(under_way)


def close_envs(envs: Iterable[Episodes]) -> None:
    close_all(env.host for env in envs)
