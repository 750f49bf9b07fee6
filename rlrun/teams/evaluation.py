"""Evaluation, under the env's standard rewards and without its curriculum."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import SettingError
from rlrun.core.seeding import stream
from rlrun.core.trainer import Recording
from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.envs.common import GYM_TIME_LIMIT, MAX_EPISODE_STEPS, TEAM_TIME_LIMIT
from rlrun.envs.info import InfoWatch
from rlrun.teams.config import GymTeamEnv
from rlrun.teams.envs.base import Team, TeamEnv
from rlrun.teams.envs.catalogue import make_team_env
from rlrun.teams.groups import find_groups
from rlrun.teams.returns import Returns, scores_for

ENVS_AT_ONCE = 32


class Player(Protocol):
    """As `Acting`."""

    def begin(self) -> None: ...

    def act(self, sight: TeamEnv, rng: Rng | None) -> Array: ...

    def memory_by_agent(self, sight: TeamEnv) -> Array: ...

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


class _Match(NamedTuple):
    env: TeamEnv
    player: Player
    returns: Returns

    def begin(self, episodes: Array) -> None:
        self.returns.begin(self.env, np.arange(len(episodes)), episodes)
        self.player.begin()


class Evaluator:
    def __init__(
        self,
        config: RunConfig,
        new_player: Callable[[int], Player],
        groups: Any,
        watch: InfoWatch,
        at_once: int = ENVS_AT_ONCE,
        like: Team | None = None,
    ) -> None:
        """`new_player` takes a number of copies. `groups` is as `agent.groups`. `like` is the team that trained."""
        self._config, self._new_player, self._groups, self._at_once = config, new_player, groups, at_once
        self._watch = watch
        self._like = like
        self._scores = scores_for(config.eval_env)
        self._matches: dict[int, _Match] = {}
        self._stream_rng, self._stream_episode = stream(config.eval_seed, "interleaved actions"), -1

    def _open(self, copies: int, render: bool = False) -> _Match:
        if copies not in self._matches:
            env = make_team_env(
                self._config.eval_env, copies, self._config.eval_seed, "evaluation", render, like=self._like
            )
            returns = Returns(env, find_groups(self._groups, env.team))
            self._matches[copies] = _Match(env, self._new_player(copies), returns)
        return self._matches[copies]

    def _actions(self, match: _Match, rng: Rng) -> Array:
        return match.player.act(match.env, None if self._config.eval.deterministic else rng)

    def play(self, recording: Recording | None = None) -> Metrics:
        total, rows = self._config.eval.episodes, list[Metrics]()
        match = self._open(min(self._at_once, total), bool(recording and recording.filmed_episodes))
        for first in range(0, total, self._at_once):
            episodes = np.arange(first, min(total, first + self._at_once))
            match.begin(episodes)
            self._finish(match, first, recording)
            rows += [self._row(match, copy) for copy in range(len(episodes))]
        return self._scores.summarize(rows)

    def _row(self, match: _Match, copy: int) -> Metrics:
        self._watch.note_episode(match.env.offered)
        row, tallies = match.returns.row(copy), match.env.tallies()
        length = row.pop("length")
        return row | {name: float(value_e[copy]) for name, value_e in tallies.items()} | {"length": length}

    def _finish(self, match: _Match, first: int, recording: Recording | None) -> None:
        rng = stream(self._config.eval_seed, "evaluation actions", first)
        while match.env.alive_en.any():
            if match.returns.length_e.max() >= MAX_EPISODE_STEPS:
                cure = GYM_TIME_LIMIT if isinstance(self._config.env, GymTeamEnv) else TEAM_TIME_LIMIT
                raise SettingError(f"An evaluation episode had not ended after {MAX_EPISODE_STEPS:,} steps. {cure}")
            action_end = self._actions(match, rng)
            if recording:
                _step_and_record(match, action_end, first, recording)
            else:
                match.returns.step(match.env, action_end)

    def play_steps(self, count: int) -> list[Metrics]:
        match, finished = self._open(1), []
        for _ in range(count):
            if not match.env.alive_en.any():
                self._stream_episode += 1
                match.begin(np.array([self._stream_episode]))
            match.returns.step(match.env, self._actions(match, self._stream_rng))
            if not match.env.alive_en.any():
                finished.append(self._scores.summarize([self._row(match, 0)]))
        return finished

    def state(self) -> State:
        if self._config.eval_mode != "interleaved":
            return {}
        env, player, returns = self._open(1)
        parts = {"env": env.state(), "acting": player.state(), "returns": returns.state()}
        return parts | {"episode": self._stream_episode, "rng": self._stream_rng.bit_generator.state}

    def restore(self, state: State) -> None:
        if state and self._config.eval_mode == "interleaved":
            env, player, returns = self._open(1)
            env.restore(state["env"])
            player.restore(state["acting"])
            returns.restore(state["returns"])
            self._stream_episode, self._stream_rng.bit_generator.state = state["episode"], state["rng"]

    def close(self) -> None:
        for match in self._matches.values():
            match.env.close()


def _as_recorded(env: TeamEnv, action_end: Array) -> Array:
    """Discrete choices count from 0; a Box's values are as the env got them."""
    recorded_end = action_end.copy()
    for agent, actions in enumerate(env.team.actions):
        if actions.is_continuous:
            recorded_end[:, agent, : actions.width] = [actions.decode(row).ravel() for row in action_end[:, agent]]
    return recorded_end[..., 0] if env.team.is_plainly_discrete else recorded_end


def _step_and_record(match: _Match, action_end: Array, first: int, recording: Recording) -> None:
    env = match.env
    recording.frames_per_second = env.frames_per_second
    playing = np.flatnonzero(env.alive_en.any(axis=1)).tolist()
    for copy in playing:
        if first + copy < recording.filmed_episodes:
            recording.add_frame(first + copy, env.render(copy))
    values = {"observations": env.observation_eno.copy(), "actions": _as_recorded(env, action_end)}
    alive_en, memory_enm = env.alive_en.copy(), match.player.memory_by_agent(env)
    match.returns.step(env, action_end)
    values |= {"rewards": env.reward_en.copy(), "alive": alive_en} | ({"states": memory_enm} if memory_enm.size else {})
    for copy in playing:
        recording.add_step(first + copy, **{name: value[copy] for name, value in values.items()})
