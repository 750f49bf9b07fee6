"""A Gymnasium env with an entry for each agent, seen as a PettingZoo parallel env."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from rlrun.core.errors import InputError, SettingError
from rlrun.envs import masks
from rlrun.envs.gym_env import Env, layers_of
from rlrun.envs.spaces import Space
from rlrun.families.pursuit.envs.agents import Actions

ByAgent = dict[str, Any]


class GymTeam:
    """Its agents are called agent_0, agent_1 and so on. All of `info` belongs to the team, but for the masks."""

    def __init__(self, env: Env, name: str) -> None:
        self._env, self._layers = env, layers_of(env)
        seen, actions = env.observation_space, env.action_space
        if not (isinstance(seen, spaces.Tuple) and isinstance(actions, spaces.Tuple) and len(seen) == len(actions) > 0):
            env.close()
            raise InputError(
                f"env=gym_team needs spaces that are Tuples with an entry for each agent, but {name} observes {seen} "
                f"and acts in {actions}. For one agent, use env=gym."
            )
        self.possible_agents = [f"agent_{place}" for place in range(len(actions))]
        self._spaces: dict[str, tuple[Space, Space]] = dict(
            zip(self.possible_agents, zip(seen, actions, strict=True), strict=True)
        )
        self.agents: list[str] = []
        self.metadata, self.render, self.close = env.metadata, env.render, env.close
        self.has_time_limit = any(isinstance(layer, TimeLimit) for layer in self._layers)
        for attribute in ("state", "action_masks"):
            for layer in reversed(self._layers):
                if callable(getattr(layer, attribute, None)):
                    setattr(self, attribute, getattr(layer, attribute))

    def observation_space(self, agent: str) -> Space:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> Space:
        return self._spaces[agent][1]

    def _by_agent(self, what: str, values: Any, may_be_one: bool = False) -> ByAgent:
        count = len(self.possible_agents)
        if may_be_one and np.isscalar(values) | (getattr(values, "shape", None) == ()):
            values = [values] * count
        if isinstance(values, Mapping) or not hasattr(values, "__len__") or len(values) != count:
            raise SettingError(f"The env's {what} should have an entry for each of its {count} agents: {values!r:.80}")
        return dict(zip(self.possible_agents, values, strict=True))

    def _infos(self, info: Any) -> ByAgent:
        infos = dict(info or {})
        if (mask := infos.get(masks.KEY)) is not None:
            infos |= {agent: {masks.KEY: own} for agent, own in self._by_agent(masks.KEY, mask).items()}
        return infos

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        observations, info = self._env.reset(seed=seed)
        self.agents = list(self.possible_agents)
        return self._by_agent("observation", observations), self._infos(info)

    def _idle(self, agent: str) -> Any:
        """An agent that has ended still has a place in the tuple."""
        actions = Actions(self.action_space(agent), agent)
        return actions.decode(np.zeros(actions.width))

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        joint = tuple(actions[agent] if agent in actions else self._idle(agent) for agent in self.possible_agents)
        observations, *results, info = self._env.step(joint)
        rewards, terminated, truncated = (
            self._by_agent(what, values, may_be_one=True)
            for what, values in zip(("reward", "terminated", "truncated"), results, strict=True)
        )
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        return self._by_agent("observation", observations), rewards, terminated, truncated, self._infos(info)
