"""Copies of a user's env, as a batch. They are dealt out among processes, which changes no result."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.core.errors import InputError, RunError, warn
from rlrun.core.machine import require_memory
from rlrun.core.seeding import derive_seed, stream
from rlrun.core.types import Array, State
from rlrun.envs.common import UNRESTORABLE
from rlrun.envs.hosting import Host, close_all, open_hosts
from rlrun.teams.config import OutsideTeamEnv
from rlrun.teams.envs.base import Team, TeamEnv
from rlrun.teams.envs.zoo_copy import Seen, ZooCopy

_STEPS_TO_LOOK = 3


def _look_for_masks(copy: ZooCopy) -> None:
    """So that a run can say from its start whether it is masked. One that comes later is obeyed all the same."""
    rng = stream(0, "masks")
    copy.reset(0)
    for _ in range(_STEPS_TO_LOOK):
        if not (copy.is_over or copy.gave_mask):
            copy.step_at_random(rng)


class Share:
    """The copies that one process has. The first is made at once, and the rest once they are known to fit."""

    def __init__(self, config: OutsideTeamEnv, purpose: str, render: bool, with_state: bool, like: Team | None) -> None:
        self._copies = [ZooCopy(config, purpose, render, with_state, like)]
        team = self._copies[0].team
        self._arguments = config, purpose, render, bool(team.state_size), team

    def describe(self) -> tuple[Team, float | None]:
        first = self._copies[0]
        if first.team.awaits_mask:
            # If it fails, the run will meet that too.
            with suppress(Exception):
                _look_for_masks(first)
        return replace(first.team, given_mask=first.team.given_mask or first.gave_mask), first.frames_per_second

    def grow(self, count: int) -> None:
        self._copies.extend(ZooCopy(*self._arguments) for _ in range(count - len(self._copies)))

    def each(self, method: str, places: list[int], arguments: Iterable[Any]) -> tuple[Any, set[str], bool]:
        """The fields of `Seen`, with a row for each of these copies; their infos' keys; whether any gave a mask."""
        copies = [self._copies[place] for place in places]
        seen = [getattr(copy, method)(argument) for copy, argument in zip(copies, arguments, strict=True)]
        *arrays, digests, metrics = zip(*seen, strict=True)
        offered = set().union(*(copy.offered for copy in copies))
        return (*map(np.array, arrays), digests, metrics), offered, any(copy.gave_mask for copy in copies)

    def render(self, place: int) -> Array:
        return self._copies[place].render()

    def close(self) -> None:
        with ExitStack() as stack:
            for copy in self._copies:
                stack.callback(copy.close)


class ZooEnvs(TeamEnv):
    """Copy c lives in process c mod their number. Like a Gymnasium env, it is restored by replaying its actions."""

    def __init__(
        self,
        config: OutsideTeamEnv,
        copies: int,
        seed: int,
        purpose: str,
        render: bool,
        with_state: bool,
        helpers: int,
        like: Team | None,
    ) -> None:
        ((first, (team, speed)),) = open_hosts(config.isolate, Share, [(config, purpose, render, with_state, like)])
        arguments = config, purpose, render, bool(team.state_size), team
        self._hosts: list[Host] = [first]
        try:
            require_memory(8 * copies * len(team.names) * team.observation_size, "The envs", "Lower buffer.envs.")
            # Unless it is asked for, an env that only this process can make stays here.
            with suppress(*[] if config.isolate else [InputError, RunError]):
                others = copies - 1 if config.isolate else min(helpers, copies - 1)
                self._hosts += [host for host, _ in open_hosts(True, Share, [arguments] * others)]
            for place, host in enumerate(self._hosts):
                host.send("grow", len(range(place, copies, len(self._hosts))))
            for host in self._hosts:
                host.receive()
        except BaseException:
            self.close()
            raise
        super().__init__(team, copies, team.observation_type)
        self.frames_per_second = speed or self.frames_per_second
        self._seed, self._purpose = seed, purpose
        self._episodes, self._digests = np.zeros((2, copies), np.int64)
        self._histories: list[list[Array]] = [[] for _ in range(copies)]
        self._tallies = {key: np.full(copies, np.nan) for key in config.metrics}

    def _call(self, method: str, copies: Array, arguments: Array) -> None:
        place_c, host_c = np.divmod(copies, len(self._hosts))
        asked = {host: np.flatnonzero(host_c == host) for host in np.unique(host_c).tolist()}
        for host, rows in asked.items():
            given = arguments[rows]
            self._hosts[host].send("each", method, place_c[rows].tolist(), given if given.ndim > 1 else given.tolist())
        # This process's own come first, and so run while the others do.
        for host, rows in asked.items():
            fields, offered, gave_mask = self._hosts[host].receive()
            seen, own = Seen(*fields), copies[rows]
            self.observation_eno[own], self.legal_enl[own], self.state_es[own] = fields[:3]
            self.alive_en[own], self._digests[own] = seen.alive_n, seen.digest
            self.sighted_en[own] = seen.sighted_n
            if method == "step":
                self.reward_en[own], self.truncated_en[own] = seen.reward_n, seen.truncated_n
            for key, value_e in self._tallies.items():
                value_e[own] = [metrics.get(key, np.nan) for metrics in fields[-1]]
            self.offered |= offered
            if gave_mask and not self.team.given_mask:
                self.team = replace(self.team, given_mask=True)

    def begin(self, copies: Array, episodes: Array) -> None:
        self._episodes[copies] = episodes
        for copy in copies.tolist():
            self._histories[copy] = []
        seeds = [derive_seed(self._seed, self._purpose, episode) for episode in episodes.tolist()]
        self._call("reset", copies, np.array(seeds))

    def step(self, action_end: Array) -> None:
        self.reward_en[:], self.truncated_en[:] = 0, False
        playing = np.flatnonzero(self.alive_en.any(axis=1))
        self._step(playing, action_end[playing])

    def _step(self, copies: Array, action_cnd: Array) -> None:
        for copy, action_nd in zip(copies.tolist(), action_cnd, strict=True):
            self._histories[copy].append(action_nd)
        self._call("step", copies, action_cnd)

    def tallies(self) -> dict[str, Array]:
        return self._tallies

    def render(self, copy: int) -> Array:
        place, host = divmod(copy, len(self._hosts))
        return np.asarray(self._hosts[host].call("render", place))

    def state(self) -> State:
        return {
            "episodes": self._episodes.tolist(),
            "digests": self._digests.tolist(),
            "playing": self.alive_en.any(axis=1),
            "actions": [np.array(history, self.team.action_type) for history in self._histories],
        }

    def restore(self, state: State) -> None:
        playing, histories = np.flatnonzero(state["playing"]), state["actions"]
        self.begin(playing, np.array(state["episodes"])[playing])
        for time in range(max(map(len, histories))):
            copies = [copy for copy in playing.tolist() if time < len(histories[copy]) and self.alive_en[copy].any()]
            action_cnd = np.array([histories[copy][time] for copy in copies])
            self._step(np.array(copies, np.int64), action_cnd.reshape(-1, len(self.team.names), self.team.action_width))
        # The next `begin` replaces these, but a checkpoint may be written before it.
        for copy in np.flatnonzero(~state["playing"]).tolist():
            self._episodes[copy] = state["episodes"][copy]
            self._digests[copy] = state["digests"][copy]
            self._histories[copy] = list(histories[copy])
        lost = playing[self._digests[playing] != np.array(state["digests"])[playing]]
        if len(lost):
            self.alive_en[lost] = False
            warn(UNRESTORABLE.format(self._purpose))

    def close(self) -> None:
        close_all(self._hosts)
