"""Our pursuit as a PettingZoo ParallelEnv."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from rlrun.config.schema import parse
from rlrun.core.errors import InputError
from rlrun.core.types import Array
from rlrun.envs.spaces import Space
from rlrun.teams.envs.config import PursuitEnv
from rlrun.teams.envs.pursuit import Pursuit

ByAgent = dict[str, Any]


class ParallelPursuit(ParallelEnv):  # type: ignore[misc]
    metadata: ClassVar[dict[str, Any]] = {"name": "rlrun_pursuit", "render_modes": ["rgb_array"], "render_fps": 8}

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"Unknown render_mode={render_mode}. Valid: rgb_array.")
        self.render_mode, self._config = render_mode, parse(PursuitEnv, options)
        if self._config.curriculum:
            raise InputError("A curriculum follows a run's training steps, which a lone env does not have.")
        self._reseed(int(np.random.default_rng().integers(2**53)))
        team = self._env.team
        self.possible_agents: list[str] = team.names
        self.agents: list[str] = []
        self.observation_spaces = dict(zip(team.names, team.observation_spaces, strict=True))
        self.action_spaces = dict(zip(team.names, team.action_spaces, strict=True))
        most = max(self._config.n_pursuers, self._config.n_evaders)
        self.state_space = spaces.Box(0, most, (*self._env.walls.shape, 3), np.float32)

    def _reseed(self, seed: int) -> None:
        self._env, self._episode = Pursuit(self._config, 1, seed, "parallel"), -1

    def observation_space(self, agent: str) -> Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space:
        return self.action_spaces[agent]

    def _by_agent(self, values: Any) -> ByAgent:
        return dict(zip(self.possible_agents, values, strict=True))

    def _views(self) -> ByAgent:
        view = self._config.obs_range
        return self._by_agent(self._env.observation_eno[0].reshape(-1, view, view, 3).astype(np.float32))

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self._reseed(seed)
        self._episode += 1
        self._env.begin(np.array([0]), np.array([self._episode]))
        self.agents = list(self.possible_agents)
        return self._views(), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            raise RuntimeError("No episode is in progress: call reset().")
        env = self._env
        env.step(np.array([[int(actions[agent]) for agent in self.agents]]))
        infos = {agent: {"caught": int(env.tallies()["caught"][0])} for agent in self.agents}
        self.agents = self.agents if env.alive_en[0, 0] else []
        results = (env.reward_en, ~(env.alive_en | env.truncated_en), env.truncated_en)
        rewards, terminated, truncated = (self._by_agent(result[0].tolist()) for result in results)
        return self._views(), rewards, terminated, truncated, infos

    def state(self) -> Array:
        return self._env.grid(0).astype(np.float32)

    def render(self) -> Array | None:
        return self._env.render(0) if self.render_mode else None
