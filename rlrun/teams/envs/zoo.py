"""Copies of a user's env, as a batch. They are dealt out among processes, which changes no result."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rlrun.core.errors import InputError, RunError
from rlrun.core.machine import require_memory
from rlrun.core.seeding import stream
from rlrun.core.types import Array, State
from rlrun.envs.history import History, replay
from rlrun.envs.hosting import Host, close_all, open_hosts
from rlrun.envs.screen import frame_rate_of
from rlrun.teams.envs.base import Team, TeamEnv
from rlrun.teams.envs.config import OutsideTeamEnv
from rlrun.teams.envs.zoo_copy import Seen, ZooCopy

_STEPS_TO_LOOK = 3


def _look_for_masks(copy: ZooCopy) -> None:
    """So that a run can say from its start whether it is masked. One that comes later is obeyed all the same."""
    rng = stream(0, "masks")
    copy.reset(0)
    for _ in range(_STEPS_TO_LOOK):
        if not (copy.is_over or copy.gave_mask):
            copy.step_at_random(rng)


def _another(make: Callable[..., ZooCopy], team: Team) -> Callable[..., ZooCopy]:
    """Later copies are read as the first one is."""
    return partial(make, with_state=bool(team.state_size), like=team)


class Share:
    """The copies that one process has. The first is made at once, and the rest once they are known to fit."""

    def __init__(self, make: Callable[..., ZooCopy]) -> None:
        self._copies = [make()]
        self._make = _another(make, self._copies[0].team)

    def describe(self) -> tuple[Team, float | None]:
        first = self._copies[0]
        if first.team.awaits_mask:
            # If it fails, the run will meet that too.
            with suppress(Exception):
                _look_for_masks(first)
        return replace(first.team, given_mask=first.team.given_mask or first.gave_mask), frame_rate_of(first.env)

    def grow(self, count: int) -> None:
        self._copies.extend(self._make() for _ in range(count - len(self._copies)))

    def each(self, method: str, arguments: dict[int, Any]) -> tuple[Any, set[str], bool]:
        """The fields of `Seen`, with a row for each of these copies; their infos' keys; whether any gave a mask."""
        copies = [self._copies[place] for place in arguments]
        seen = [getattr(self._copies[place], method)(argument) for place, argument in arguments.items()]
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
    """Copy c lives in process c mod their number. `options` are for `ZooCopy`."""

    def __init__(
        self, config: OutsideTeamEnv, copies: int, seed: int, purpose: str, helpers: int, **options: Any
    ) -> None:
        make = partial(ZooCopy, config, purpose, **options)
        ((first, (team, speed)),) = open_hosts(config.isolate, Share, [(make,)])
        self._hosts: list[Host] = [first]
        try:
            require_memory(8 * copies * len(team.names) * team.observation_size, "The envs", "Lower buffer.envs.")
            # Unless it is asked for, an env that only this process can make stays here.
            with suppress(*[] if config.isolate else [InputError, RunError]):
                others = copies - 1 if config.isolate else min(helpers, copies - 1)
                self._hosts += [host for host, _ in open_hosts(True, Share, [(_another(make, team),)] * others)]
            for place, host in enumerate(self._hosts):
                host.send("grow", len(range(place, copies, len(self._hosts))))
            for host in self._hosts:
                host.receive()
        except BaseException:
            self.close()
            raise
        super().__init__(team, copies, team.observation_type)
        self.frames_per_second = speed or self.frames_per_second
        shape = (len(team.names), team.action_width)
        self._histories = [History(seed, purpose, shape, team.action_type) for _ in range(copies)]
        self._tallies = {key: np.full(copies, np.nan) for key in config.metrics}

    def _call(self, method: str, arguments: dict[int, Any]) -> None:
        """With an argument by copy."""
        count = len(self._hosts)
        shares = [[copy for copy in arguments if copy % count == place] for place in range(count)]
        asked = [(host, copies) for host, copies in zip(self._hosts, shares, strict=True) if copies]
        for host, copies in asked:
            host.send("each", method, {copy // count: arguments[copy] for copy in copies})
        # This process's own come first, and so run while the others do.
        for host, copies in asked:
            fields, offered, gave_mask = host.receive()
            self._take(np.array(copies), Seen(*fields), method == "step")
            self.offered |= offered
            if gave_mask and not self.team.given_mask:
                self.team = replace(self.team, given_mask=True)

    def _take(self, copies: Array, seen: Any, is_step: bool) -> None:
        self.observation_eno[copies] = seen.observation_no
        self.legal_enl[copies] = seen.legal_nl
        self.state_es[copies] = seen.state_s
        self.alive_en[copies] = seen.alive_n
        self.sighted_en[copies] = seen.sighted_n
        if is_step:
            self.reward_en[copies] = seen.reward_n
            self.truncated_en[copies] = seen.truncated_n
        for key, value_e in self._tallies.items():
            value_e[copies] = [metrics.get(key, np.nan) for metrics in seen.metrics]
        for copy, digest, running in zip(copies.tolist(), seen.digest, seen.alive_n.any(axis=1).tolist(), strict=True):
            self._histories[copy].digest = digest
            self._histories[copy].running = running

    def begin(self, copies: Array, episodes: Array) -> None:
        self._begin(dict(zip(copies.tolist(), episodes.tolist(), strict=True)))

    def _begin(self, episodes: dict[int, int]) -> None:
        self._call("reset", {copy: self._histories[copy].turn_to(episode) for copy, episode in episodes.items()})

    def step(self, action_end: Array) -> None:
        self.reward_en[:] = 0
        self.truncated_en[:] = False
        self._step({copy: action_end[copy] for copy, history in enumerate(self._histories) if history.running})

    def _step(self, actions: dict[int, Array]) -> None:
        for copy, action_nd in actions.items():
            self._histories[copy].add(action_nd)
        self._call("step", actions)

    def tallies(self) -> dict[str, Array]:
        return self._tallies

    def render(self, copy: int) -> Array:
        place, host = divmod(copy, len(self._hosts))
        return np.asarray(self._hosts[host].call("render", place))

    def state(self) -> State:
        return {"copies": [history.state() for history in self._histories]}

    def restore(self, state: State) -> None:
        replay(self._histories, state["copies"], self._begin, self._step)
        self.alive_en[[not history.running for history in self._histories]] = False

    def close(self) -> None:
        close_all(self._hosts)
