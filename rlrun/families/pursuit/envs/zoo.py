"""Any PettingZoo parallel env with discrete actions, as a batch."""

import importlib
import zlib
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import InputError, RunError, explain, import_extra, warn
from rlrun.core.imports import import_object
from rlrun.core.machine import require_memory
from rlrun.core.seeding import derive_seed
from rlrun.core.types import Array, State
from rlrun.envs.common import UNRESTORABLE, draw_without_screen
from rlrun.envs.spaces import ObservationCodec
from rlrun.families.pursuit.config import PettingZooEnv
from rlrun.families.pursuit.envs.base import Team, TeamEnv


def _make(config: PettingZooEnv, render: bool) -> Any:
    draw_without_screen()
    pettingzoo = import_extra("pettingzoo", "env=pettingzoo", "pettingzoo")
    kwargs = deepcopy(config.kwargs) | ({"render_mode": "rgb_array"} if render else {})
    module, _, name = config.id.rpartition(":")
    try:
        if "-v" in name or "/" in name:
            if module:
                importlib.import_module(module)
            return pettingzoo.make("parallel", name, **kwargs)
        maker = import_object(config.id, "env.id")
        return getattr(maker, "parallel_env", maker)(**kwargs)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"env.id={config.id} cannot be made. {explain(error)}") from error


def _team_of(env: Any, name: str) -> Team:
    if hasattr(env, "agent_iter") or not getattr(env, "possible_agents", None):
        raise InputError(f"env.id={name} is not a parallel env with possible_agents.")
    actions = [env.action_space(agent) for agent in env.possible_agents]
    for agent, space in zip(env.possible_agents, actions, strict=True):
        if not isinstance(space, spaces.Discrete):
            raise InputError(f"In env.id={name}, {agent} acts in {space}; the pursuit agents need Discrete actions.")
    team = Team(list(env.possible_agents), [env.observation_space(agent) for agent in env.possible_agents], actions)
    team.describe()  # Refuses a space that a checkpoint cannot hold.
    return team


class ZooEnvs(TeamEnv):
    """Like a Gymnasium env, each copy is restored by replaying its episode's actions."""

    def __init__(self, config: PettingZooEnv, copies: int, seed: int, purpose: str, render: bool = False) -> None:
        self._envs = [_make(config, render)]
        try:
            team = _team_of(self._envs[0], config.id)
            require_memory(4 * copies * len(team.names) * team.observation_size, "The envs", "Lower buffer.envs.")
            self._envs.extend(_make(config, render) for _ in range(copies - 1))
        except InputError:
            self.close()
            raise
        super().__init__(team, copies, np.float32)
        self.frames_per_second = self._envs[0].metadata.get("render_fps") or self.frames_per_second
        self._codecs = [ObservationCodec(space) for space in team.observation_spaces]
        self._seed, self._purpose = seed, purpose
        self._episodes, self._digests = [0] * copies, [0] * copies
        self._histories: list[list[Array]] = [[] for _ in range(copies)]

    def begin(self, copies: Array, episodes: Array) -> None:
        for copy, episode in zip(copies.tolist(), episodes.tolist(), strict=True):
            self._episodes[copy], self._digests[copy], self._histories[copy] = episode, 0, []
            observations, _ = self._envs[copy].reset(seed=derive_seed(self._seed, self._purpose, episode))
            self._see(copy, observations)
            if not self.alive_en[copy].any():
                raise RunError(f"The {self._purpose} env began an episode with no agents.")

    def step(self, action_en: Array) -> None:
        self.reward_en[:], self.truncated_en[:] = 0, False
        for copy in np.flatnonzero(self.alive_en.any(axis=1)).tolist():
            self._step_one(copy, action_en[copy].copy())

    def _step_one(self, copy: int, action_n: Array) -> None:
        team = self.team
        actions = {
            team.names[agent]: int(action_n[agent] + team.action_spaces[agent].start)
            for agent in np.flatnonzero(self.alive_en[copy]).tolist()
        }
        observations, rewards, terminated, truncated, _ = self._envs[copy].step(actions)
        self._histories[copy].append(action_n)
        self.reward_en[copy] = [rewards.get(name, 0) for name in team.names]
        self.truncated_en[copy] = [bool(truncated.get(name)) and not terminated.get(name) for name in team.names]
        if not np.isfinite(self.reward_en[copy]).all():
            raise RunError(f"The {self._purpose} env returned the rewards {rewards}.")
        self._see(copy, observations)
        self.alive_en[copy] &= [not (terminated.get(name) or truncated.get(name)) for name in team.names]

    def _see(self, copy: int, observations: dict[str, Any]) -> None:
        observation_no = self.observation_eno[copy]
        observation_no[:] = 0
        for agent, (name, codec) in enumerate(zip(self.team.names, self._codecs, strict=True)):
            self.alive_en[copy, agent] = name in self._envs[copy].agents
            if name in observations:
                observation_no[agent, : codec.size] = codec.encode(observations[name])
        if not np.isfinite(observation_no).all():
            raise RunError(f"The {self._purpose} env returned a non-finite observation.")
        self._digests[copy] = zlib.crc32(observation_no.tobytes(), self._digests[copy])

    def render(self, copy: int) -> Array:
        return np.asarray(self._envs[copy].render())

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
                    self._step_one(copy, action_n)
            if self._digests[copy] != state["digests"][copy]:
                lost, self.alive_en[copy] = True, False
        if lost:
            warn(UNRESTORABLE.format(self._purpose))

    def close(self) -> None:
        for env in self._envs:
            env.close()
