"""The copies of one agent's env, playing numbered episodes that can be saved and restored.

An episode in progress is saved as its seed and its actions, and restored by playing those again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

import numpy as np

from rlrun.config.envs import GymEnv
from rlrun.core.machine import require_memory
from rlrun.core.seeding import derive_seed
from rlrun.core.types import Array, Metrics, State
from rlrun.envs.batched import BatchSimulator
from rlrun.envs.gym_env import IsBatchedError
from rlrun.envs.history import warn_of_lost_episode
from rlrun.envs.hosting import Host, IsolatedHost, close_all, open_hosts
from rlrun.envs.layout import Layout
from rlrun.envs.masks import Masks
from rlrun.envs.reading import Order, Reading, Seen, joined
from rlrun.envs.simulator import Simulator

_LEAST_ROUNDS, _LEAST_EPISODES = 1000, 4
_FEW_PROCESSES = 16
Opened = TypeVar("Opened")


class Episodes(ABC):
    """Each array has a row for each copy. Actions are in the networks' form."""

    def __init__(self, config: GymEnv, seed: int, purpose: str, hosts: list[tuple[Host, Any]]) -> None:
        self.seed = seed
        self.purpose = purpose
        self._hosts = [host for host, _ in hosts]
        self.layout: Layout = hosts[0][1][0]
        self.frames_per_second: float = hosts[0][1][1]
        self.count = count = sum(described[2] for _, described in hosts)
        self.observations = self.layout.observations
        self.actions = self.layout.actions
        has_entry = bool(Masks(self.observations, self.actions, config.observed_mask).places)
        self._is_surely_masked = bool(config.action_mask) or has_entry
        self.may_be_masked = self._is_surely_masked or (config.action_mask is None and bool(self.actions.counts))
        """An env need not say beforehand that its `info` will have a mask."""
        self.mask_width = 0
        self.index_e = np.arange(count) - count
        self.running_e = np.zeros(count, bool)
        self.length_e = np.zeros(count, np.int64)
        self.observation = [np.zeros((count, *part.shape), part.dtype) for part in self.observations.parts]
        self.previous_action_ea = np.zeros((count, self.actions.size), np.float32)
        self.reward_e = np.zeros(count)
        self.legal_ea: Array | None = None
        self.under_way_ea: Array | None = None
        """Actions that have been sent, and whose step has yet to be received."""
        self._return_e = np.zeros(count)
        self._digest_e = np.zeros(count, np.int64)
        self._metrics = {key: np.full(count, np.nan) for key in config.metrics}

    @property
    def is_masked(self) -> bool:
        return self._is_surely_masked or self.mask_width > 0

    @abstractmethod
    def _reset(self, copy_c: Array) -> Seen: ...

    @abstractmethod
    def restart(self) -> Seen | None:
        """Start the next episode wherever one has ended and can be started."""

    @abstractmethod
    def _send(self, action_ea: Array) -> None: ...

    @abstractmethod
    def _receive(self) -> Seen: ...

    @abstractmethod
    def frame(self, copy: int) -> Array: ...

    @abstractmethod
    def _history(self) -> State:
        """What `_replay` needs."""

    @abstractmethod
    def _replay(self, state: State, wanted_e: Array) -> None: ...

    def begin(self, episodes: Sequence[int]) -> Seen:
        """Start these in the first copies. The others rest."""
        self.index_e[:] = 0
        self.index_e[: len(episodes)] = episodes
        self.length_e[:] = 0
        seen = self._begun(self._reset(np.arange(len(episodes))))
        self.running_e[len(episodes) :] = False
        return seen

    def _begun(self, seen: Seen) -> Seen:
        copy_c = seen.copy_c
        self.length_e[copy_c] = 0
        self.previous_action_ea[copy_c] = 0
        self._return_e[copy_c] = 0
        for values_e in self._metrics.values():
            values_e[copy_c] = np.nan
        return self._take(seen)

    def _take(self, seen: Seen) -> Seen:
        copy_c = seen.copy_c
        for held, part in zip(self.observation, seen.observation, strict=True):
            held[copy_c] = part
        self.reward_e[copy_c] = seen.reward_c
        self.running_e[copy_c] = ~seen.is_over_c
        self._digest_e[copy_c] = seen.digest_c
        self.mask_width = self.mask_width or seen.mask_width
        if self.legal_ea is None and seen.legal_ca is not None:
            self.legal_ea = np.ones(self.previous_action_ea.shape, bool)
        if self.legal_ea is not None:
            self.legal_ea[copy_c] = True if seen.legal_ca is None else seen.legal_ca
        for key, value_c in seen.told.metrics.items():
            is_given_c = ~np.isnan(value_c)
            self._metrics[key][copy_c[is_given_c]] = value_c[is_given_c]
        return seen

    def start_step(self, action_ea: Array) -> None:
        """For the copies that are running. `finish` completes it, and meanwhile isolated envs work by themselves."""
        self.under_way_ea = action_ea
        self._send(action_ea)

    def finish(self) -> Seen:
        assert self.under_way_ea is not None
        seen = self._receive()
        copy_c = seen.copy_c
        self.previous_action_ea[copy_c] = self.under_way_ea[copy_c]
        self.under_way_ea = None
        self.length_e[copy_c] += 1
        self._return_e[copy_c] += seen.reward_c
        return self._take(seen)

    def step(self, action_ea: Array) -> Seen:
        self.start_step(action_ea)
        return self.finish()

    def score(self, copy: int) -> Metrics:
        metrics = {key: float(values_e[copy]) for key, values_e in self._metrics.items()}
        return {"return": float(self._return_e[copy]), "length": int(self.length_e[copy]), **metrics}

    def _is_illegal(self, action_ea: Array) -> Array:
        if self.legal_ea is None:
            return np.zeros(self.count, bool)
        return np.asarray(((action_ea == 1) & ~self.legal_ea).any(axis=1) & self.running_e)

    def state(self) -> State:
        return {
            "index": self.index_e.copy(),
            "running": self.running_e.copy(),
            "length": self.length_e * self.running_e,
            "digest": self._digest_e * self.running_e,
            "under_way": self.under_way_ea,
            "mask_width": self.mask_width,
            **self._history(),
        }

    def restore(self, state: State, resumes_e: Array | bool = True) -> None:
        """A copy is left at rest if its episode had ended, could not be replayed, or is not to be resumed."""
        self.mask_width = state["mask_width"]
        self.index_e[:] = state["index"]
        wanted_e = state["running"] & resumes_e
        self._replay(state, wanted_e)
        self.index_e[:] = state["index"]
        self.running_e &= wanted_e & (self._digest_e == state["digest"]) & (self.length_e == state["length"])
        under_way_ea = state["under_way"]
        if under_way_ea is not None:
            self.running_e &= ~self._is_illegal(under_way_ea)
        if (wanted_e & ~self.running_e).any():
            warn_of_lost_episode(self.purpose)
        self._go_on(under_way_ea, is_whole=np.array_equal(self.running_e, state["running"]))

    def _go_on(self, under_way_ea: Array | None, is_whole: bool) -> None:
        if under_way_ea is not None and self.running_e.any():
            self.start_step(under_way_ea)

    def take_over(self, other: "Episodes") -> None:
        """Go on with its envs. Episodes that are under way are dropped."""
        if self.under_way_ea is not None:
            self.finish()
        self.close()
        self._hosts = other._hosts
        self.running_e[:] = False

    def close(self) -> None:
        hosts = self._hosts
        self._hosts = []
        close_all(hosts)


class _Separate(Episodes):
    """One host has all the copies, or else each has its own. Each episode has its own seed."""

    def __init__(self, config: GymEnv, seed: int, purpose: str, hosts: list[tuple[Host, Any]]) -> None:
        super().__init__(config, seed, purpose, hosts)
        self._action_eta = np.zeros((self.count, 1, self.actions.size), np.float32)

    def _replies(self, copy_c: Array) -> Seen:
        if len(self._hosts) == 1:
            seen: Seen = self._hosts[0].receive()
            return seen
        return joined([self._hosts[copy].receive() for copy in copy_c], copy_c)

    def _reset(self, copy_c: Array) -> Seen:
        seeds = {copy: derive_seed(self.seed, self.purpose, int(self.index_e[copy])) for copy in copy_c.tolist()}
        if len(self._hosts) == 1:
            self._hosts[0].send("begin", seeds)
        else:
            for copy, seed in seeds.items():
                self._hosts[copy].send("begin", {0: seed})
        return self._replies(copy_c)

    def restart(self) -> Seen | None:
        (copy_c,) = (~self.running_e).nonzero()
        if not len(copy_c):
            return None
        self.index_e[copy_c] += self.count
        return self._begun(self._reset(copy_c))

    def _send(self, action_ea: Array) -> None:
        (copy_c,) = self.running_e.nonzero()
        self._moving_c = copy_c
        time_c = self.length_e[copy_c]
        if self._action_eta.shape[1] in time_c.tolist():
            self._action_eta = np.concatenate([self._action_eta, np.zeros_like(self._action_eta)], axis=1)
        self._action_eta[copy_c, time_c] = action_ea[copy_c]
        if len(self._hosts) == 1:
            self._hosts[0].send("step", copy_c, action_ea)
            return
        for copy in copy_c:
            self._hosts[copy].send("step", np.zeros(1, int), action_ea[copy, None])

    def _receive(self) -> Seen:
        return self._replies(self._moving_c)

    def frame(self, copy: int) -> Array:
        place, within = divmod(copy, self.count // len(self._hosts))
        return np.asarray(self._hosts[place].call("frame", within))

    def _history(self) -> State:
        """The running episodes' actions, one episode after another."""
        return {
            "actions": self._action_eta[
                np.arange(self._action_eta.shape[1]) < (self.length_e * self.running_e)[:, None]
            ]
        }

    def _replay(self, state: State, wanted_e: Array) -> None:
        self.running_e[:] = False
        if not wanted_e.any():
            return
        self._begun(self._reset(np.flatnonzero(wanted_e)))
        length_e = state["length"]
        first_e = length_e.cumsum() - length_e
        for time in range(length_e.max()):
            waiting_e = self.running_e & (length_e <= time)
            action_ea = state["actions"].take(first_e + time, axis=0, mode="clip")
            self.running_e &= ~waiting_e & ~self._is_illegal(action_ea)
            if self.running_e.any():
                self.step(action_ea)
            self.running_e |= waiting_e


class _Batched(Episodes):
    """Only a reset of the whole env takes a seed, so all that came since must be kept, and replayed.

    To bound that, the env is reset whenever all its episodes have ended, and else now and then in mid-episode.
    """

    _actions: list[Array]
    _resets = 0
    _longest = 0

    def _reset(self, copy_c: Array) -> Seen:
        self._actions = []
        self._longest = 0
        self._resets = int(self.index_e[0])
        seen: Seen = self._hosts[0].call("begin", {0: derive_seed(self.seed, self.purpose, self._resets)})
        return seen

    def restart(self) -> Seen | None:
        if not self.running_e.any() or len(self._actions) >= max(_LEAST_ROUNDS, _LEAST_EPISODES * self._longest):
            self.index_e += self.count
            return self._begun(self._reset(np.arange(self.count)))
        seen: Seen | None = None if self.running_e.all() else self._hosts[0].call("restart")
        if seen is None:
            return None
        self.index_e[seen.copy_c] += self.count
        return self._begun(seen)

    def _send(self, action_ea: Array) -> None:
        self._hosts[0].send("step", np.flatnonzero(self.running_e), action_ea)

    def _receive(self) -> Seen:
        assert self.under_way_ea is not None
        self._actions.append(self.under_way_ea)
        self._longest = max(self._longest, int(self.length_e[self.running_e].max()) + 1)
        seen: Seen = self._hosts[0].receive()
        return seen

    def frame(self, copy: int) -> Array:
        return np.asarray(self._hosts[0].call("frame", copy))

    def _history(self) -> State:
        actions = self._actions if self.running_e.any() else []
        return {"actions": np.array(actions, np.float32), "reset": self._resets * bool(self.running_e.any())}

    def _replay(self, state: State, wanted_e: Array) -> None:
        self.running_e[:] = False
        if not wanted_e.any():
            return
        self.index_e[0] = state["reset"]
        self._begun(self._reset(np.arange(self.count)))
        for action_ea in state["actions"]:
            self.restart()
            if self._is_illegal(action_ea).any():
                return
            self.step(action_ea)
        if state["under_way"] is not None:
            self.restart()

    def _go_on(self, under_way_ea: Array | None, is_whole: bool) -> None:
        self.running_e &= is_whole
        super()._go_on(under_way_ea, is_whole)


def _separate_or_batched(config: GymEnv, separate: Callable[[], Opened], batched: Callable[[], Opened]) -> Opened:
    """Batched if the config says so, or if it leaves that open and the env turns out to be."""
    if not config.batched:
        try:
            return separate()
        except IsBatchedError:
            if config.batched is False:
                raise
    return batched()


def simulator_for(config: GymEnv, purpose: str, by_entry: bool) -> Reading:
    """For the probe: one copy, or a batch of two."""
    order = Order(config, purpose, [False], None, by_entry)
    pair = order._replace(renders=[False, False])
    return _separate_or_batched(config, partial(Simulator, order), partial(BatchSimulator, pair))


def open_episodes(order: Order, seed: int) -> Episodes:
    """All copies are read by the order's layout, or else by the first one's own."""
    return _separate_or_batched(order.config, partial(_open_separate, order, seed), partial(_open_batched, order, seed))


def _open_batched(order: Order, seed: int) -> Episodes:
    return _Batched(order.config, seed, order.purpose, open_hosts(order.config.isolate, BatchSimulator, [(order,)]))


def _require_memory_for_processes(order: Order) -> None:
    """By trying one."""
    with closing(IsolatedHost(Simulator, order._replace(renders=[False]))) as host:
        host.call("describe")
        count = len(order.renders)
        require_memory(count * host.memory(), f"The processes of {count} isolated copies", "Lower env.copies.")


def _open_separate(order: Order, seed: int) -> Episodes:
    config = order.config
    if not config.isolate:
        return _Separate(config, seed, order.purpose, open_hosts(False, Simulator, [(order,)]))
    if len(order.renders) > _FEW_PROCESSES:
        _require_memory_for_processes(order)
    hosts = open_hosts(True, Simulator, [(order._replace(renders=[render]),) for render in order.renders])
    envs = _Separate(config, seed, order.purpose, hosts)
    if order.layout or all(described[0].reads_like(envs.layout) for _, described in hosts):
        return envs
    envs.close()
    return _open_separate(order._replace(layout=envs.layout), seed)
