"""Any PettingZoo parallel env with discrete actions, as a batch."""

from collections.abc import Sequence

import numpy as np

from rlrun.core.errors import InputError, warn
from rlrun.core.machine import require_memory
from rlrun.core.seeding import derive_seed
from rlrun.core.types import Array, State
from rlrun.envs.common import UNRESTORABLE
from rlrun.envs.hosting import close_all, open_hosts
from rlrun.families.pursuit.config import PettingZooEnv
from rlrun.families.pursuit.envs.base import TeamEnv
from rlrun.families.pursuit.envs.zoo_copy import Seen, ZooCopy


class ZooEnvs(TeamEnv):
    """Like a Gymnasium env, each copy is restored by replaying its episode's actions."""

    def __init__(self, config: PettingZooEnv, copies: int, seed: int, purpose: str, render: bool = False) -> None:
        ((first, (team, speed)),) = open_hosts(config.isolate, ZooCopy, [(config, purpose, render)])
        self._hosts = [first]
        try:
            require_memory(4 * copies * len(team.names) * team.observation_size, "The envs", "Lower buffer.envs.")
            others = open_hosts(config.isolate, ZooCopy, [(config, purpose, render)] * (copies - 1))
        except InputError:
            self.close()
            raise
        self._hosts += [host for host, _ in others]
        super().__init__(team, copies, np.float32)
        self.frames_per_second = speed or self.frames_per_second
        self._seed, self._purpose = seed, purpose
        self._episodes, self._digests = [0] * copies, [0] * copies
        self._histories: list[list[Array]] = [[] for _ in range(copies)]
        self._tallies = {key: np.full(copies, np.nan) for key in config.metrics}

    def _receive(self, copies: Sequence[int], stepped: bool = True) -> None:
        for copy in copies:
            seen: Seen = self._hosts[copy].receive()
            self.observation_eno[copy], self.alive_en[copy], self._digests[copy] = (
                seen.observation_no,
                seen.alive_n,
                seen.digest,
            )
            if stepped:
                self.reward_en[copy], self.truncated_en[copy] = seen.reward_n, seen.truncated_n
            for key, value_e in self._tallies.items():
                value_e[copy] = seen.metrics.get(key, np.nan)
            self.offered |= seen.offered

    def begin(self, copies: Array, episodes: Array) -> None:
        for copy, episode in zip(copies.tolist(), episodes.tolist(), strict=True):
            self._episodes[copy], self._histories[copy] = episode, []
            self._hosts[copy].send("reset", derive_seed(self._seed, self._purpose, episode))
        self._receive(copies.tolist(), stepped=False)

    def step(self, action_en: Array) -> None:
        self.reward_en[:], self.truncated_en[:] = 0, False
        playing = np.flatnonzero(self.alive_en.any(axis=1)).tolist()
        for copy in playing:
            self._send(copy, action_en[copy].copy())
        self._receive(playing)

    def _send(self, copy: int, action_n: Array) -> None:
        self._histories[copy].append(action_n)
        self._hosts[copy].send("step", action_n)

    def tallies(self) -> dict[str, Array]:
        return self._tallies

    def render(self, copy: int) -> Array:
        return np.asarray(self._hosts[copy].call("render"))

    def state(self) -> State:
        return {
            "episodes": self._episodes,
            "digests": self._digests,
            "playing": self.alive_en.any(axis=1),
            "actions": [np.array(history, np.int64) for history in self._histories],
        }

    def restore(self, state: State) -> None:
        lost = False
        for copy in np.flatnonzero(state["playing"]).tolist():
            self.begin(np.array([copy]), np.array([state["episodes"][copy]]))
            for action_n in state["actions"][copy]:
                if self.alive_en[copy].any():
                    self._send(copy, action_n)
                    self._receive([copy])
            if self._digests[copy] != state["digests"][copy]:
                lost, self.alive_en[copy] = True, False
        if lost:
            warn(UNRESTORABLE.format(self._purpose))

    def close(self) -> None:
        close_all(self._hosts)
