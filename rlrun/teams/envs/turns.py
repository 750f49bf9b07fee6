"""A turn-based PettingZoo env, seen as a parallel one in which only the agent whose turn it is has an observation."""

from typing import Any

from rlrun.core.errors import SettingError
from rlrun.teams.envs.team_info import ByAgent


class Turns:
    """A step is one move. The empty turns on which agents leave are taken at once."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.agents: list[Any] = []
        self.observation_space = env.observation_space
        self.action_space = env.action_space

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        self.env.reset(seed=seed)
        self.agents = list(self.env.agents)
        return self._next_turn(), self.env.infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        env = self.env
        env.step(actions[self._mover])
        # An agent that leaves takes its entries with it.
        rewards = dict(env.rewards)
        terminated = dict(env.terminations)
        truncated = dict(env.truncations)
        infos = dict(env.infos)
        cut_short = [agent for agent in self.agents if truncated.get(agent) and not terminated.get(agent)]
        last_seen = {agent: env.observe(agent) for agent in cut_short}
        ended = [agent for agent in env.agents if terminated[agent] or truncated[agent]]
        self.agents = [agent for agent in env.agents if agent not in ended]
        for _ in ended if self.agents else []:
            if env.agent_selection not in self.agents:
                env.step(None)
        return last_seen | self._next_turn(), rewards, terminated, truncated, infos

    def _next_turn(self) -> dict[Any, Any]:
        if not self.agents:
            return {}
        self._mover = self.env.agent_selection
        if self._mover not in self.agents:
            raise SettingError(f"The env gave the turn to {self._mover}, which is not among its agents {self.agents}.")
        return {self._mover: self.env.observe(self._mover)}
