"""A Gymnasium env with an entry for each agent, seen as a PettingZoo parallel env."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from rlrun.core.errors import InputError, SettingError
from rlrun.envs import masks
from rlrun.envs.gym_env import Env, layers_of
from rlrun.envs.spaces import Space
from rlrun.teams.envs.agents import Actions

ByAgent = dict[str, Any]


class GymTeam:
    """Its agents are called agent_0, agent_1 and so on. What `info` holds for each is dealt out to them."""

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
        self._ask_masks, state = (self._method(name) for name in ("action_masks", "state"))
        if state:
            self.state = state
        if self._ask_masks:
            self.action_masks = self._masks

    def _method(self, name: str) -> Any:
        return next((getattr(layer, name) for layer in self._layers if callable(getattr(layer, name, None))), None)

    def _masks(self) -> Any:
        if inspect.signature(self._ask_masks).parameters:
            return [self._ask_masks(place) for place in range(len(self.possible_agents))]
        return self._ask_masks()

    def observation_space(self, agent: str) -> Space:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> Space:
        return self._spaces[agent][1]

    def layered_spaces(self, agent: str) -> list[Space]:
        """The agent's observation space in each wrapper, from the outside in."""
        place = self.possible_agents.index(agent)
        wholes = [layer.observation_space for layer in self._layers]
        return [one[place] for one in wholes if isinstance(one, spaces.Tuple) and len(one) == len(self._spaces)]

    def _by_agent(self, what: str, values: Any, may_be_one: bool = False) -> ByAgent:
        count = len(self.possible_agents)
        if may_be_one and np.isscalar(values) | (getattr(values, "shape", None) == ()):
            values = [values] * count
        if isinstance(values, Mapping) or not hasattr(values, "__len__") or len(values) != count:
            raise SettingError(f"The env's {what} should have an entry for each of its {count} agents: {values!r:.80}")
        return dict(zip(self.possible_agents, values, strict=True))

    def _infos(self, info: Any) -> ByAgent:
        infos, agents = dict(info or {}), self.possible_agents
        for key, values in list(infos.items()):
            is_sequence = isinstance(values, list | tuple) or getattr(values, "ndim", 0) > 0
            if key not in agents and is_sequence and (key == masks.KEY or len(values) == len(agents)):
                for agent, own in self._by_agent(key, infos.pop(key)).items():
                    infos[agent] = {**(infos[agent] if isinstance(infos.get(agent), Mapping) else {}), key: own}
        return infos

    def _see(self, observations: Any, info: Any) -> tuple[ByAgent, ByAgent]:
        self._seen = self._by_agent("observation", observations), self._infos(info)
        return self._seen

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        game = self._env.unwrapped
        if type(game).__module__.startswith("lbforaging."):
            # Its reset avoids the cells on which the last episode ended, so that a seed would not fix the start.
            for player in game.players:  # type: ignore[attr-defined]
                player.position = None
        self.agents = list(self.possible_agents)
        return self._see(*self._env.reset(seed=seed))

    def _idle(self, agent: str) -> Any:
        """An agent that has ended still has a place in the tuple. It takes its first legal action."""
        actions = Actions(self.action_space(agent), agent)
        offered = [
            one[masks.KEY] for seen in self._seen if isinstance(one := seen.get(agent), Mapping) and masks.KEY in one
        ]
        if self._ask_masks and not offered:
            each = self._masks()
            offered = [each.get(agent) if isinstance(each, Mapping) else each[self.possible_agents.index(agent)]]
        row = np.zeros(actions.width)
        if offered and actions.counts:
            with suppress(ValueError):
                legal_l = masks.read_flags(offered[0], [sum(actions.counts)])
                row[:] = [flags.argmax() for flags in np.split(legal_l, np.cumsum(actions.counts)[:-1])]
        return actions.decode(row)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        joint = tuple(actions[agent] if agent in actions else self._idle(agent) for agent in self.possible_agents)
        observations, *results, info = self._env.step(joint)
        rewards, terminated, truncated = (
            self._by_agent(what, values, may_be_one=True)
            for what, values in zip(("reward", "terminated", "truncated"), results, strict=True)
        )
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        observations, infos = self._see(observations, info)
        return observations, rewards, terminated, truncated, infos
