"""A Gymnasium env with an entry for each agent, seen as a PettingZoo parallel env."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import InputError, SettingError
from rlrun.envs import masks
from rlrun.envs.gym_env import Env
from rlrun.envs.habits import layers_of
from rlrun.envs.spaces import Space
from rlrun.teams.envs.agents import Actions
from rlrun.teams.envs.team_info import ByAgent, OfferedMasks, by_agent


class GymTeam:
    """Its agents are called agent_0, agent_1 and so on. What `info` holds for each is dealt out to them."""

    def __init__(self, env: Env, name: str) -> None:
        self.env = env
        seen = env.observation_space
        actions = env.action_space
        if not (isinstance(seen, spaces.Tuple) and isinstance(actions, spaces.Tuple) and len(seen) == len(actions) > 0):
            env.close()
            raise InputError(
                f"env=gym_team needs spaces that are Tuples with an entry for each agent, but {name} observes {seen} "
                f"and acts in {actions}. For one agent, use env=gym."
            )
        self.possible_agents = [f"agent_{place}" for place in range(len(actions))]
        self.agents: list[str] = []
        self.observation_space = dict(zip(self.possible_agents, seen, strict=True)).__getitem__
        self.action_space = dict(zip(self.possible_agents, actions, strict=True)).__getitem__
        self.metadata = env.metadata
        self.render = env.render
        self.close = env.close
        self.state = next(filter(callable, (getattr(layer, "state", None) for layer in layers_of(env))), None)
        self._masks = OfferedMasks(self, by_place=True)

    def spaces_beneath(self, agent: str) -> list[Space]:
        """The agent's observation space under each wrapper, from the outside in."""
        place = self.possible_agents.index(agent)
        outer, *inner = (layer.observation_space for layer in layers_of(self.env))
        return [one[place] for one in inner if isinstance(one, spaces.Tuple) and len(one) == len(outer)]

    def _dealt(self, what: str, values: Any, may_be_one: bool = False) -> ByAgent:
        if values is None or isinstance(values, Mapping):
            raise SettingError(f"The env's {what} should be a sequence with an entry for each agent: {values!r:.80}")
        if may_be_one and (np.isscalar(values) or getattr(values, "shape", None) == ()):
            return dict.fromkeys(self.possible_agents, values)
        return by_agent(values, self.possible_agents, what)

    def _see(self, observations: Any, info: Any) -> None:
        agents = self.possible_agents
        self._observations = self._dealt("observation", observations)
        self._infos = infos = dict(info or {})
        for key, values in list(infos.items()):
            is_sequence = isinstance(values, list | tuple) or getattr(values, "ndim", 0) > 0
            if key not in agents and is_sequence and len(values) == len(agents):
                for agent, value in zip(agents, infos.pop(key), strict=True):
                    own = infos[agent] if isinstance(infos.get(agent), Mapping) else {}
                    infos[agent] = {**own, key: value}

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        game = self.env.unwrapped
        if type(game).__module__.startswith("lbforaging."):
            # Its reset avoids the cells on which the last episode ended, so that a seed would not fix the start.
            for player in game.players:  # type: ignore[attr-defined]
                player.position = None
        self.agents = list(self.possible_agents)
        self._see(*self.env.reset(seed=seed))
        return self._observations, self._infos

    def _idle(self, agent: str) -> Any:
        """An agent that has ended still has a place in the tuple. It takes its first legal action."""
        actions = Actions(self.action_space(agent), agent)
        seen = self._observations[agent]
        mask = seen.get(masks.KEY) if isinstance(seen, Mapping) else None
        if mask is None:
            mask = self._masks.of([agent], self._infos).get(agent)
        row = np.zeros(actions.width)
        if mask is not None and actions.counts:
            with suppress(ValueError):
                legal_l = masks.read_flags(mask, [sum(actions.counts)])
                row[:] = [flags.argmax() for flags in np.split(legal_l, np.cumsum(actions.counts)[:-1])]
        return actions.decode(row)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        joint = tuple(actions[agent] if agent in actions else self._idle(agent) for agent in self.possible_agents)
        observations, reward, is_terminal, is_cut, info = self.env.step(joint)
        rewards = self._dealt("reward", reward, may_be_one=True)
        terminated = self._dealt("terminated", is_terminal, may_be_one=True)
        truncated = self._dealt("truncated", is_cut, may_be_one=True)
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        self._see(observations, info)
        return self._observations, rewards, terminated, truncated, self._infos
