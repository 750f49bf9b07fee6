"""Gymnasium envs, whose episodes can be saved and restored."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from rlrun.config.envs import GymEnv
from rlrun.core.errors import warn
from rlrun.core.seeding import derive_seed
from rlrun.core.types import Array, Metrics, State
from rlrun.envs.common import UNRESTORABLE
from rlrun.envs.hosting import Host, close_all, open_hosts
from rlrun.envs.layout import Layout
from rlrun.envs.masks import Masks
from rlrun.envs.simulator import Description, Seen, Simulator
from rlrun.envs.spaces import ActionCodec


class Episodes:
    """One copy of an env, playing numbered episodes. Actions are in the networks' form.

    Each episode has a seed of its own, so the one in progress can be restored by replaying its
    actions. Copying the env would not do: many drop their state when copied.
    """

    def __init__(self, config: GymEnv, seed: int, purpose: str, host: Host, description: Description) -> None:
        self.host, self.seed, self.purpose, self._metrics = host, seed, purpose, config.metrics
        self.layout = description.layout
        self.observations = self.layout.observations
        self.actions = ActionCodec(self.layout.action_space)
        self.frames_per_second = description.frames_per_second
        has_entry = bool(Masks(self.observations, self.actions, config.observed_mask).places)
        self._is_surely_masked = bool(config.action_mask) or has_entry
        self.may_be_masked = self._is_surely_masked or (config.action_mask is None and self.actions.discrete)
        """An env need not say beforehand that its `info` will have a mask."""
        self.index, self.running, self._digest, self.mask_width = -1, False, 0, 0
        self._forget()

    @classmethod
    def open(
        cls, config: GymEnv, seed: int, purpose: str, renders: Sequence[bool] = (False,), layout: Layout | None = None
    ) -> list[Self]:
        """A copy for each entry of `renders`, which says whether it will be filmed.

        All are read by `layout`, or else by the first one's own.
        """
        hosts = open_hosts(config.isolate, Simulator, [(config, purpose, render, layout) for render in renders])
        envs = [cls(config, seed, purpose, *hosted) for hosted in hosts]
        if layout or all(env.layout.reads_like(envs[0].layout) for env in envs):
            return envs
        close_envs(envs)
        return cls.open(config, seed, purpose, renders, envs[0].layout)

    @property
    def is_masked(self) -> bool:
        return self._is_surely_masked or self.mask_width > 0

    def _forget(self) -> None:
        self.total_reward, self.length = 0.0, 0
        self.previous_action = np.zeros(self.actions.size, np.float32)
        self.action_under_way: Array | None = None
        # Packed, since an env without a time limit keeps adding to it.
        self._history = bytearray()

    def start_episode(self, index: int) -> None:
        """`finish` completes this, or `start_step`. Meanwhile an isolated env works by itself."""
        self.index = index
        self._forget()
        self.host.send("reset", derive_seed(self.seed, self.purpose, index))

    def start_step(self, action: Array) -> None:
        self.action_under_way = action
        self.host.send("step", self.actions.decode(action))

    def finish(self) -> None:
        seen: Seen = self.host.receive()
        self.seen, self.running, self._digest = seen, not seen.is_over, seen.digest
        self.mask_width = self.mask_width or seen.mask_width
        if (action := self.action_under_way) is not None:
            self._history += action.astype(np.float32, copy=False).tobytes()
            self.previous_action, self.action_under_way = action, None
            self.total_reward, self.length = self.total_reward + seen.reward, self.length + 1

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
        packed = bytes(self._history) if self.running else b""
        actions = np.frombuffer(packed, np.float32).reshape(-1, self.actions.size)
        progress = {"index": self.index, "running": self.running, "digest": self._digest}
        return progress | {"actions": actions, "under_way": self.action_under_way, "mask_width": self.mask_width}

    def restore(self, state: State, resumes: bool = True) -> None:
        """Afterwards `running` is false if the episode had ended, could not be replayed, or is not to be resumed."""
        self.index, self.running, self._digest = state["index"], False, state["digest"]
        self.mask_width = state.get("mask_width", 0)
        if not (state["running"] and resumes):
            return
        self.begin(self.index)
        under_way = state.get("under_way")
        for action in state["actions"]:
            if self._allows(action):
                self.step(action)
        replayed = self.running and self._digest == state["digest"] and self.length == len(state["actions"])
        if not (replayed and (under_way is None or self._allows(under_way))):
            warn(UNRESTORABLE.format(self.purpose))
            self.running = False
        elif under_way is not None:
            self.start_step(under_way)

    def _allows(self, action: Array) -> bool:
        return self.running and (self.seen.legal is None or bool(self.seen.legal[action.argmax()]))


def close_envs(envs: Iterable[Episodes]) -> None:
    close_all(env.host for env in envs)
