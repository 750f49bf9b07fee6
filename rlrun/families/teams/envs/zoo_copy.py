"""One parallel env, and all that is read from it. This lives in the env's process."""

import inspect
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rlrun.core.errors import InputError, RunError, SettingError
from rlrun.core.types import Array, Metrics, Rng
from rlrun.envs import masks
from rlrun.envs.common import GYM_TIME_LIMIT, TEAM_TIME_LIMIT
from rlrun.envs.info import InfoReader
from rlrun.envs.mismatch import Flaw, flaws_in
from rlrun.envs.screen import frame_of
from rlrun.envs.spaces import ObservationCodec
from rlrun.families.teams.config import GymTeamEnv, OutsideTeamEnv
from rlrun.families.teams.envs.opening import flat_state, make_parallel_env, team_of


class Seen(NamedTuple):
    """What a reset or a step gave."""

    observation_no: Array
    legal_nl: Array
    state_s: Array
    alive_n: list[bool]
    reward_n: list[float]
    truncated_n: list[bool]
    digest: int
    """Of the episode's observations so far."""
    metrics: Metrics


def _layers_of(env: Any) -> list[Any]:
    """PettingZoo's wrappers keep their env as `env`, or as `aec_env` where they make it parallel."""
    inner = next((vars(env)[name] for name in ("env", "aec_env") if name in getattr(env, "__dict__", ())), None)
    return [env] if inner is None or inner is env else [env, *_layers_of(inner)]


class ZooCopy:
    _seen: Seen

    def __init__(self, config: OutsideTeamEnv, purpose: str, render: bool = False, state_size: int | None = 0) -> None:
        self._env, self._purpose, self._keys = make_parallel_env(config, render), purpose, config.metrics
        try:
            self.team = team = team_of(self._env, config, state_size)
            self._codecs = [ObservationCodec(space) for space in team.observation_spaces]
        except InputError:
            self.close()
            raise
        self.frames_per_second = (getattr(self._env, "metadata", None) or {}).get("render_fps")
        self._known = set(team.names)
        givers = (layer for layer in _layers_of(self._env) if callable(getattr(layer, "action_masks", None)))
        self._mask_giver = next(givers, None)
        self._all_legal_nl, self._no_state = np.ones((len(team.names), team.mask_width), bool), np.zeros(0, np.float32)
        # One for each agent's info, and the last for entries that belong to no agent.
        self._readers = [InfoReader(config.metrics) for _ in range(len(self._codecs) + 1)]
        if isinstance(config, GymTeamEnv):
            self.has_time_limit, self.time_limit_advice = self._env.has_time_limit, GYM_TIME_LIMIT
        else:
            limit = getattr(getattr(self._env, "unwrapped", None), "max_cycles", None)
            self.has_time_limit, self.time_limit_advice = bool(limit), TEAM_TIME_LIMIT
        self.offered: set[str] = set()
        self.examining, self.is_over = False, True
        self.flaws: dict[str, Flaw] = {}

    def reset(self, seed: int) -> Seen:
        self._digest, self._acting = 0, list[int]()
        for reader in self._readers:
            reader.begin()
        observations, infos = self._env.reset(seed=seed)
        seen = self._see(observations, {}, {}, {}, infos)
        if self.is_over:
            raise RunError(f"The {self._purpose} env began an episode with no agents.")
        return seen

    def step(self, action_nd: Array) -> Seen:
        names, actions = self.team.names, self.team.actions
        return self._see(*self._env.step({names[i]: actions[i].decode(action_nd[i]) for i in self._acting}))

    def _see(self, observations: Any, rewards: Any, terminated: Any, truncated: Any, infos: Any) -> Seen:
        team, present = self.team, set(self._env.agents)
        if not present <= self._known:
            raise SettingError(f"The env has agents that are not in its possible_agents: {present - self._known}.")
        ended_n = [bool(terminated.get(name)) for name in team.names]
        truncated_n = [bool(truncated.get(name)) and not ended for name, ended in zip(team.names, ended_n, strict=True)]
        alive_n = [name in present and not (ended_n[i] or truncated_n[i]) for i, name in enumerate(team.names)]
        observation_no = self._flattened(observations)
        self._digest, self.is_over = zlib.crc32(observation_no.data, self._digest), not any(alive_n)
        for agent in self._acting:
            # Its value is still needed, and would be meaningless at an observation of zeros.
            if truncated_n[agent] and team.names[agent] not in observations:
                observation_no[agent] = self._seen.observation_no[agent]
        self._acting = [agent for agent, alive in enumerate(alive_n) if alive]
        infos = infos if isinstance(infos, Mapping) else {}
        if self.examining:
            self._examine(observations, infos)
        self._seen = Seen(
            observation_no.astype(team.observation_type, copy=False),
            self._legal(observation_no, infos) if team.mask_width else self._all_legal_nl,
            self._state() if team.state_size else self._no_state,
            alive_n,
            self._rewards(rewards),
            truncated_n,
            self._digest,
            self._read(infos) if self._keys else {},
        )
        return self._seen

    def _flattened(self, observations: Any) -> Array:
        observation_no = np.zeros((len(self._codecs), self.team.observation_size), np.float32)
        for agent, (name, codec) in enumerate(zip(self.team.names, self._codecs, strict=True)):
            if name in observations:
                if self.examining:
                    self.flaws = flaws_in(codec, observations[name]) | self.flaws
                observation_no[agent, : codec.size] = codec.encode(observations[name])
        if not np.isfinite(observation_no).all():
            raise RunError(f"The {self._purpose} env returned a non-finite observation.")
        return observation_no

    def _rewards(self, rewards: Any) -> list[float]:
        try:
            given = (rewards.get(name, 0.0) for name in self.team.names)
            reward_n = [reward if isinstance(reward, float) else float(np.asarray(reward).item()) for reward in given]
        except (AttributeError, TypeError, ValueError):
            raise SettingError(f"The env should pay each agent one number, not {rewards!r:.200}.") from None
        if not np.isfinite(sum(reward_n)):
            raise RunError(f"The {self._purpose} env returned the rewards {rewards}.")
        return reward_n

    def _state(self) -> Array:
        if not self.is_over:
            return self._checked_state()
        # A time limit is bootstrapped from the last state, but an env need not have one once its agents are gone.
        try:
            return self._checked_state()
        except Exception:
            return self._seen.state_s if hasattr(self, "_seen") else np.zeros(self.team.state_size, np.float32)

    def _checked_state(self) -> Array:
        state_s = flat_state(self._env)
        if len(state_s) != self.team.state_size or not np.isfinite(state_s).all():
            raise RunError(
                f"The env's state() should be {self.team.state_size} finite numbers, not {state_s}. "
                "With agent.critic_state=false, the critic reads everyone's observations instead."
            )
        return state_s

    def _given_masks(self, infos: Mapping[Any, Any]) -> dict[int, Any]:
        """From each agent's info, or else from `action_masks`, which gives everyone's or takes an agent."""
        names, actions = self.team.names, self.team.actions
        agents = [agent for agent in self._acting if not actions[agent].is_continuous]
        given = {agent: (infos.get(names[agent]) or {}).get(masks.KEY) for agent in agents}
        if self._mask_giver is None or all(mask is not None for mask in given.values()):
            return given
        ask = self._mask_giver.action_masks
        if inspect.signature(ask).parameters:
            return {agent: ask(names[agent]) for agent in agents}
        each = ask()
        if not isinstance(each, Mapping) and len(each) != len(names):
            raise SettingError(f"action_masks() should give a mask for each of {len(names)} agents, not {each!r:.80}.")
        return {agent: each.get(names[agent]) if isinstance(each, Mapping) else each[agent] for agent in agents}

    def _legal(self, observation_no: Array, infos: Mapping[Any, Any]) -> Array:
        team, legal_nl = self.team, self._all_legal_nl.copy()
        given = self._given_masks(infos) if team.given_mask else {}
        for agent in self._acting:
            mask, name = team.masks[agent], team.names[agent]
            if agent in given and given[agent] is None and not mask.columns:
                raise SettingError(
                    f"env.action_mask=true, but the env has no action_masks(), and the info of {name} "
                    f'has no "{masks.KEY}".'
                )
            try:
                legal_nl[agent, : mask.width] = mask.legal(observation_no[agent], given.get(agent))
            except ValueError as error:
                raise SettingError(f"The action mask of {name} {error}.") from None
            if not mask.allows_any(legal_nl[agent]):
                raise SettingError(
                    f"The action mask of {name} allows no legal action, but that agent's episode has not ended. "
                    "End it there, or keep one action legal."
                )
        return legal_nl

    def _examine(self, observations: Any, infos: Mapping[Any, Any]) -> None:
        team, found = self.team, {}
        for agent in self._acting:
            name, mask = team.names[agent], team.masks[agent]
            if name not in observations:
                found["unseen"] = Flaw(f"The env gives {name} no observation to act on, so it sees zeros.", False)
            is_offered = self._mask_giver is not None or masks.KEY in (infos.get(name) or {})
            if is_offered and mask.width and not (team.given_mask or mask.columns):
                found["mask"] = Flaw(masks.NOT_ASKED_FOR, False)
            if mask.entry_width and team.observed_mask and not mask.columns:
                found["mask"] = Flaw(masks.misfit(mask.entry_width, team.action_spaces[agent]), bool(mask.width))
        self.flaws |= found

    def _read(self, infos: Mapping[Any, Any]) -> Metrics:
        """Each key's mean over the agents that have had it in this episode."""
        shared = {key: value for key, value in infos.items() if key not in self._known}
        for reader, info in zip(self._readers, [*map(infos.get, self.team.names), shared], strict=True):
            reader.read(info)
            self.offered = self.offered | reader.offered
        found = {key: [reader.values[key] for reader in self._readers if key in reader.values] for key in self._keys}
        return {key: sum(values) / len(values) for key, values in found.items() if values}

    def step_at_random(self, rng: Rng) -> Seen:
        action_nd = np.zeros((len(self.team.names), self.team.action_width))
        for agent in self._acting:
            actions = self.team.actions[agent]
            action_nd[agent, : actions.width] = actions.random(rng, self._seen.legal_nl[agent])
        return self.step(action_nd)

    def fingerprint(self) -> tuple[int, list[float], list[bool]]:
        return self._digest, self._seen.reward_n, self._seen.alive_n

    def render(self) -> Array:
        return frame_of(self._env)

    def close(self) -> None:
        self._env.close()
