"""One PettingZoo parallel env, and all that is read from it. With `env.isolate` this lives in the env's process."""

import zlib
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import InputError, RunError, import_extra
from rlrun.core.imports import import_object
from rlrun.core.types import Array, Metrics, Rng
from rlrun.envs.building import blaming, wrapped
from rlrun.envs.common import TEAM_TIME_LIMIT
from rlrun.envs.info import InfoReader
from rlrun.envs.mismatch import Flaw, flaws_in
from rlrun.envs.screen import draw_without_screen, frame_of
from rlrun.envs.spaces import ObservationCodec
from rlrun.families.pursuit.config import PettingZooEnv
from rlrun.families.pursuit.envs.base import Team


class Seen(NamedTuple):
    """What a reset or a step gave."""

    observation_no: Array
    reward_n: Array
    alive_n: Array
    truncated_n: Array
    digest: int
    """Of the episode's observations so far."""
    metrics: Metrics
    offered: set[str]
    """As in `InfoReader`."""


def _make(config: PettingZooEnv, render: bool) -> Any:
    draw_without_screen(mujoco=render)
    pettingzoo = import_extra("pettingzoo", "env=pettingzoo", "pettingzoo")
    kwargs = deepcopy(config.kwargs) | ({"render_mode": "rgb_array"} if render else {})
    module, _, name = config.id.rpartition(":")
    with blaming(f"env.id={config.id} cannot be made"):
        if "-v" in name or "/" in name:
            if module:
                import_object(f"{module}:", "env.id", config.id)
            env = pettingzoo.make("parallel", name, **kwargs)
        else:
            maker = import_object(config.id, "env.id")
            env = getattr(maker, "parallel_env", maker)(**kwargs)
    return wrapped(env, config.wrappers)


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


class ZooCopy:
    has_time_limit, time_limit_advice = False, TEAM_TIME_LIMIT

    def __init__(self, config: PettingZooEnv, purpose: str, render: bool = False) -> None:
        self._env, self._purpose, self._keys = _make(config, render), purpose, config.metrics
        try:
            self._team = _team_of(self._env, config.id)
        except InputError:
            self.close()
            raise
        self._codecs = [ObservationCodec(space) for space in self._team.observation_spaces]
        self._width = self._team.observation_size
        # One for each agent's info, and the last for entries that belong to no agent.
        self._readers = [InfoReader(config.metrics) for _ in range(len(self._codecs) + 1)]
        self.has_time_limit = bool(getattr(getattr(self._env, "unwrapped", None), "max_cycles", None))
        self.offered: set[str] = set()
        self.examining, self.is_over = False, True
        self.flaws: dict[str, Flaw] = {}

    def describe(self) -> tuple[Team, float | None]:
        return self._team, getattr(self._env, "metadata", {}).get("render_fps")

    def reset(self, seed: int) -> Seen:
        self._digest = 0
        for reader in self._readers:
            reader.begin()
        observations, infos = self._env.reset(seed=seed)
        seen = self._see(observations, {}, {}, {}, infos)
        if self.is_over:
            raise RunError(f"The {self._purpose} env began an episode with no agents.")
        return seen

    def step(self, action_n: Array) -> Seen:
        team, living = self._team, np.flatnonzero(self._seen.alive_n).tolist()
        actions = {team.names[agent]: int(action_n[agent] + team.action_spaces[agent].start) for agent in living}
        return self._see(*self._env.step(actions))

    def _see(self, observations: Any, rewards: Any, terminated: Any, truncated: Any, infos: Any) -> Seen:
        names = self._team.names
        observation_no = np.zeros((len(names), self._width), np.float32)
        for agent, (name, codec) in enumerate(zip(names, self._codecs, strict=True)):
            if name in observations:
                if self.examining:
                    self.flaws = flaws_in(codec, observations[name]) | self.flaws
                observation_no[agent, : codec.size] = codec.encode(observations[name])
        reward_n = np.array([np.asarray(rewards.get(name, 0)).item() for name in names], np.float64)
        if not np.isfinite(reward_n).all():
            raise RunError(f"The {self._purpose} env returned the rewards {rewards}.")
        if not np.isfinite(observation_no).all():
            raise RunError(f"The {self._purpose} env returned a non-finite observation.")
        alive_n = np.array(
            [name in self._env.agents and not (terminated.get(name) or truncated.get(name)) for name in names]
        )
        truncated_n = np.array([bool(truncated.get(name)) and not terminated.get(name) for name in names])
        self._digest, self.is_over = zlib.crc32(observation_no.tobytes(), self._digest), not alive_n.any()
        metrics = self._read(infos) if self._keys and isinstance(infos, Mapping) else {}
        self._seen = Seen(observation_no, reward_n, alive_n, truncated_n, self._digest, metrics, self.offered)
        return self._seen

    def _read(self, infos: Mapping[Any, Any]) -> Metrics:
        """Each key's mean over the agents that have had it in this episode."""
        names = self._team.names
        shared = {key: value for key, value in infos.items() if key not in names}
        for reader, info in zip(self._readers, [*map(infos.get, names), shared], strict=True):
            reader.read(info)
            self.offered = self.offered | reader.offered
        found = {key: [reader.values[key] for reader in self._readers if key in reader.values] for key in self._keys}
        return {key: sum(values) / len(values) for key, values in found.items() if values}

    def step_at_random(self, rng: Rng) -> Seen:
        return self.step(rng.integers(self._team.action_counts))

    def fingerprint(self) -> tuple[int, bytes, bytes]:
        return self._digest, self._seen.reward_n.tobytes(), self._seen.alive_n.tobytes()

    def render(self) -> Array:
        return frame_of(self._env)

    def close(self) -> None:
        self._env.close()
