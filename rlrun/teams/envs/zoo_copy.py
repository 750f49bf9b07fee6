"""One parallel env, and all that is read from it."""

import zlib
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

import numpy as np

from rlrun.core.errors import RunError, SettingError
from rlrun.core.types import Array, Metrics, Rng
from rlrun.envs import masks
from rlrun.envs.building import closed_if_refused
from rlrun.envs.mismatch import flaws_in
from rlrun.envs.simulation import Simulation
from rlrun.envs.spaces import ObservationCodec
from rlrun.teams.envs.base import Team
from rlrun.teams.envs.config import GymTeamEnv, OutsideTeamEnv
from rlrun.teams.envs.opening import make_parallel_env, team_of
from rlrun.teams.envs.team_info import ByAgent, OfferedMasks, TeamInfo, before_its_reset
from rlrun.teams.envs.world_state import flat_state, parts_of_state


class Seen(NamedTuple):
    """What a reset or a step gave."""

    observation_no: Array
    legal_nl: Array
    state_s: Array
    alive_n: list[bool]
    sighted_n: list[bool]
    reward_n: list[float]
    truncated_n: list[bool]
    digest: int
    """Of the episode's observations so far."""
    metrics: Metrics
    """Empty until the episode is over."""


class ZooCopy(Simulation):
    _seen: Seen

    def __init__(
        self,
        config: OutsideTeamEnv,
        purpose: str,
        render: bool = False,
        with_state: bool = False,
        like: Team | None = None,
    ) -> None:
        super().__init__(make_parallel_env(config, render), purpose)
        self._config = config
        with closed_if_refused(self):
            self.team = team = team_of(self.env, config, with_state, like)
            self._codecs = [ObservationCodec(space) for space in team.observation_spaces]
        self._places = {name: place for place, name in enumerate(team.names)}
        self._listed = [self._places[name] for name in self.env.possible_agents]
        """The env's own order, in which it is given the actions."""
        self._masks = OfferedMasks(self.env, by_place=isinstance(config, GymTeamEnv))
        self.gave_mask = False
        self._all_legal_nl = np.ones((len(team.names), team.mask_width), bool)
        self._state_s = np.zeros(team.state_size)
        self._info = TeamInfo(config, team.names)

    @property
    def offered(self) -> set[str]:
        return self._info.offered

    def reset(self, seed: int) -> Seen:
        self.digest = 0
        self._acting: list[int] = []
        self._latest: dict[int, Array] = {}
        """The last observation that each agent acted on, until it ends."""
        self._ended: set[int] = set()
        self._info.begin()
        observations, infos = self.env.reset(seed=seed)
        seen = self._see(observations, {}, {}, {}, infos)
        if self.is_over:
            raise RunError(f"The {self.purpose} env began an episode with no agents.")
        return seen

    def step(self, action_nd: Array) -> Seen:
        names, actions = self.team.names, self.team.actions
        return self._see(*self.env.step({names[i]: actions[i].decode(action_nd[i]) for i in self._acting}))

    def _see(self, observations: Any, rewards: Any, terminated: Any, truncated: Any, infos: Any) -> Seen:
        team, present = self.team, set(self.env.agents)
        if strangers := present - self._places.keys():
            raise SettingError(f"The env has agents that are not in its possible_agents: {strangers}.")
        infos = infos if isinstance(infos, Mapping) else {}
        ends_n = [bool(terminated.get(name) or truncated.get(name)) for name in team.names]
        # An env may report its time limit to agents that ended long ago.
        truncated_n = [
            ends_n[i] and i in self._latest and not terminated.get(name) for i, name in enumerate(team.names)
        ]
        alive_n = [name in present and not ends_n[i] for i, name in enumerate(team.names)]
        has_reset = False
        if self._acting and all(ends_n[agent] for agent in self._acting):
            kept, infos = before_its_reset(infos, list(self.env.possible_agents))
            # Those that ended are there again, so any others belong to the next episode too.
            others = {agent for agent, is_alive in enumerate(alive_n) if is_alive}
            is_refilled = all(team.names[agent] in present for agent in self._acting) and others <= self._ended
            has_reset = bool(kept or (is_refilled and others))
            if has_reset:
                observations = kept
                alive_n = [False] * len(alive_n)
        sighted_n = [observations.get(name) is not None for name in team.names]
        observation_no = self._flattened(observations)
        self.digest = zlib.crc32(observation_no.data, self.digest)
        self.is_over = not any(alive_n)
        for agent, is_sighted in enumerate(sighted_n):
            if truncated_n[agent] and not is_sighted:
                # Its value is still needed, and would be meaningless at an observation of zeros.
                observation_no[agent] = self._latest[agent]
            if ends_n[agent]:
                self._latest.pop(agent, None)
                self._ended.add(agent)
            elif alive_n[agent] and is_sighted:
                self._latest[agent] = observation_no[agent]
        self._acting = [agent for agent in self._listed if alive_n[agent]]
        if self.examining:
            self._examine()
        if team.state_size and not has_reset:
            self._read_state()
        if self._config.metrics:
            self._info.read(infos, [team.names[agent] for agent in self._acting])
        legal_nl = self._legal(observation_no, sighted_n, infos) if team.mask_width else self._all_legal_nl
        if team.mask_width and any(truncated_n):
            self._mask_the_cut(legal_nl, observation_no, truncated_n, infos)
        self._seen = Seen(
            observation_no.astype(team.observation_type, copy=False),
            legal_nl,
            self._state_s,
            alive_n,
            sighted_n,
            self._rewards(rewards),
            truncated_n,
            self.digest,
            self._info.means(is_probe=self.examining) if self.is_over else {},
        )
        return self._seen

    def _flattened(self, observations: Any) -> Array:
        observation_no: Array = np.zeros((len(self._codecs), self.team.observation_size), self.team.float_type)
        for agent, (name, codec) in enumerate(zip(self.team.names, self._codecs, strict=True)):
            if observations.get(name) is not None:
                if self.examining:
                    self.note_flaws(flaws_in(codec, observations[name]))
                observation_no[agent, : codec.size] = codec.encode(observations[name], np.float64)
        if not np.isfinite(observation_no).all():
            raise RunError(f"The {self.purpose} env returned a non-finite observation.")
        return observation_no

    def _rewards(self, rewards: Any) -> list[float]:
        try:
            given = (rewards.get(name, 0.0) for name in self.team.names)
            reward_n = [reward if isinstance(reward, float) else float(np.asarray(reward).item()) for reward in given]
        except (AttributeError, TypeError, ValueError):
            raise SettingError(f"The env should pay each agent one number, not {rewards!r:.200}.") from None
        if not np.isfinite(sum(reward_n)):
            raise RunError(f"The {self.purpose} env returned the rewards {rewards}.")
        return reward_n

    def _read_state(self) -> None:
        # A time limit is bootstrapped from the last state, but an env need not have one once its agents are gone.
        with suppress(Exception) if self.is_over else nullcontext():
            state_s = flat_state(parts_of_state(self.env), self.team.state_parts)
            if len(state_s) != self.team.state_size or not np.isfinite(state_s).all():
                raise RunError(
                    f"The env's state() should be {self.team.state_size} finite numbers, not {state_s}. "
                    "With agent.critic_state=false, the critic reads everyone's observations instead."
                )
            self._state_s = state_s

    def _legal(self, observation_no: Array, sighted_n: list[bool], infos: ByAgent) -> Array:
        team = self.team
        legal_nl = self._all_legal_nl.copy()
        choosers = [agent for agent in self._acting if team.masks[agent].width]
        if team.takes_turns:
            choosers = [agent for agent in choosers if sighted_n[agent]]
        is_asked = team.given_mask or team.awaits_mask
        given = self._masks.of([team.names[agent] for agent in choosers], infos) if is_asked else {}
        for agent in choosers:
            mask, name = team.masks[agent], team.names[agent]
            if name not in given and not mask.columns:
                if self._config.action_mask and sighted_n[agent]:
                    raise SettingError(f"{masks.ABSENT} for {name}.")
                continue
            self.gave_mask |= not mask.columns
            try:
                legal_l = mask.legal(observation_no[agent], given.get(name))
            except ValueError as error:
                raise SettingError(f"The action mask of {name} {error}. {masks.IGNORE}") from None
            if mask.allows_any(legal_l):
                legal_nl[agent, : mask.width] = legal_l
            elif sighted_n[agent]:
                raise SettingError(f"The action mask of {name} {masks.DEAD_END}.")
        return legal_nl

    def _mask_the_cut(self, legal_nl: Array, observation_no: Array, truncated_n: list[bool], infos: ByAgent) -> None:
        """A value learner looks ahead from a time limit by the best legal action. The env need not say which are."""
        team = self.team
        for agent in np.flatnonzero(truncated_n).tolist():
            mask, name = team.masks[agent], team.names[agent]
            with suppress(Exception):
                given = self._masks.of([name], infos) if team.given_mask or team.awaits_mask else {}
                legal_l = mask.legal(observation_no[agent], given.get(name))
                if mask.allows_any(legal_l):
                    legal_nl[agent, : mask.width] = legal_l

    def _examine(self) -> None:
        team = self.team
        for agent in self._acting:
            mask = team.masks[agent]
            if mask.entry_width and team.observed_mask and not mask.columns:
                self.note_flaws(masks.misfit(mask.entry_width, team.action_spaces[agent]))

    def step_at_random(self, rng: Rng) -> Seen:
        action_nd = np.zeros((len(self.team.names), self.team.action_width))
        for agent in self._acting:
            actions = self.team.actions[agent]
            action_nd[agent, : actions.width] = actions.random(rng, self._seen.legal_nl[agent, None])[0]
        return self.step(action_nd)

    def fingerprint(self) -> tuple[int, list[float], list[bool]]:
        return self.digest, self._seen.reward_n, self._seen.alive_n
