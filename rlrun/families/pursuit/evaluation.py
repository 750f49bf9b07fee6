"""Evaluation, under the env's standard rewards and without its curriculum."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import SettingError
from rlrun.core.seeding import stream
from rlrun.core.trainer import Recording
from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.envs.common import MAX_EPISODE_STEPS, TEAM_TIME_LIMIT
from rlrun.envs.info import EpisodeScores, InfoWatch
from rlrun.families.pursuit.envs.base import TeamEnv
from rlrun.families.pursuit.envs.catalogue import make_team_env

ENVS_AT_ONCE = 32
Acting = Callable[[TeamEnv, Rng | None], Array]
"""Gives each copy's actions: drawn with the generator, or the likeliest if there is none."""


class Evaluator:
    def __init__(self, config: RunConfig, act: Acting, watch: InfoWatch, at_once: int = ENVS_AT_ONCE) -> None:
        self._config, self._act, self._at_once = config, act, at_once
        self._watch, self._scores = watch, EpisodeScores(getattr(config.eval_env, "metrics", []))
        self._envs: dict[int, TeamEnv] = {}
        self._stream_rng = stream(config.eval_seed, "interleaved actions")
        self._stream = {"episode": -1, "return": 0.0, "length": 0}

    def _open(self, copies: int, render: bool = False) -> TeamEnv:
        if copies not in self._envs:
            options = self._config.eval_env
            self._envs[copies] = make_team_env(options, copies, self._config.eval_seed, "evaluation", render)
        return self._envs[copies]

    def _actions(self, env: TeamEnv, rng: Rng) -> Array:
        return self._act(env, None if self._config.eval.deterministic else rng)

    def play(self, recording: Recording | None = None, on_begin: Callable[[], None] = lambda: None) -> Metrics:
        total, rows = self._config.eval.episodes, list[Metrics]()
        env = self._open(min(self._at_once, total), bool(recording and recording.filmed_episodes))
        for first in range(0, total, self._at_once):
            episodes = np.arange(first, min(total, first + self._at_once))
            env.begin(episodes - first, episodes)
            on_begin()
            columns = self._finish(env, first, recording)
            rows += [self._row(env, columns, copy) for copy in range(len(episodes))]
        return self._scores.summarize(rows)

    def _row(self, env: TeamEnv, columns: Mapping[str, Any], copy: int) -> Metrics:
        self._watch.note_episode(env.offered)
        return {name: float(value_e[copy]) for name, value_e in columns.items()}

    def _finish(self, env: TeamEnv, first: int, recording: Recording | None) -> dict[str, Array]:
        rng = stream(self._config.eval_seed, "evaluation actions", first)
        return_e, length_e = np.zeros((2, len(env.alive_en)))
        while (playing_e := env.alive_en.any(axis=1)).any():
            if length_e.max() >= MAX_EPISODE_STEPS:
                raise SettingError(
                    f"An evaluation episode had not ended after {MAX_EPISODE_STEPS:,} steps. {TEAM_TIME_LIMIT}"
                )
            action_en = self._actions(env, rng)
            if recording:
                _step_and_record(env, action_en, first, recording)
            else:
                env.step(action_en)
            return_e += env.reward_en.mean(axis=1)
            length_e += playing_e
        return {"return": return_e, **env.tallies(), "length": length_e}

    def play_steps(self, count: int) -> list[Metrics]:
        env, episode, finished = self._open(1), self._stream, []
        for _ in range(count):
            if not env.alive_en.any():
                episode |= {"episode": episode["episode"] + 1, "return": 0.0, "length": 0}
                env.begin(np.array([0]), np.array([episode["episode"]]))
            env.step(self._actions(env, self._stream_rng))
            episode |= {"return": episode["return"] + float(env.reward_en.mean()), "length": episode["length"] + 1}
            if not env.alive_en.any():
                columns = {"return": [episode["return"]], **env.tallies(), "length": [episode["length"]]}
                finished.append(self._scores.summarize([self._row(env, columns, 0)]))
        return finished

    def state(self) -> State:
        if self._config.eval_mode != "interleaved":
            return {}
        return {"env": self._open(1).state(), "episode": self._stream, "rng": self._stream_rng.bit_generator.state}

    def restore(self, state: State) -> None:
        if state and self._config.eval_mode == "interleaved":
            self._open(1).restore(state["env"])
            self._stream, self._stream_rng.bit_generator.state = state["episode"], state["rng"]

    def close(self) -> None:
        for env in self._envs.values():
            env.close()


def _step_and_record(env: TeamEnv, action_en: Array, first: int, recording: Recording) -> None:
    recording.frames_per_second = env.frames_per_second
    playing = np.flatnonzero(env.alive_en.any(axis=1)).tolist()
    for copy in playing:
        if first + copy < recording.filmed_episodes:
            recording.add_frame(first + copy, env.render(copy))
    observation_eno, alive_en = env.observation_eno.copy(), env.alive_en.copy()
    env.step(action_en)
    values = {"observations": observation_eno, "actions": action_en, "rewards": env.reward_en.copy(), "alive": alive_en}
    for copy in playing:
        recording.add_step(first + copy, **{name: value[copy] for name, value in values.items()})
