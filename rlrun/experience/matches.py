"""Scoring, filming and tracing whoever plays an env, on episodes that training never sees."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol

import numpy as np

from rlrun.config.envs import MAX_EPISODE_STEPS, EpisodicEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, SettingError
from rlrun.core.seeding import stream
from rlrun.core.trainer import Recording
from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.envs.info import EpisodeScores, InfoWatch

Row = dict[str, Any]
"""One step of a trace."""


class Match(Protocol):
    """Some copies of an env, and whoever plays them."""

    frames_per_second: float
    most_episodes: int = sys.maxsize
    """At once. A batched env may have fewer copies than were asked for."""

    def begin(self, episodes: range) -> None:
        """Start these in the first copies."""

    def playing(self) -> list[int]:
        """The copies whose episodes go on."""

    def step(self, rngs: list[Rng] | None, is_traced: bool) -> dict[int, Row]:
        """Actions are drawn with a generator for each episode, or else are the likeliest. Gives a row by copy."""

    def frame(self, copy: int) -> Array: ...

    def score(self, copy: int) -> tuple[Metrics, set[str]]:
        """Of the episode that has ended; and `InfoReader.offered`."""

    def close(self) -> None: ...

    def state(self) -> State:
        """Only a match of one copy that is interleaved with training is saved."""
        return {}

    def restore(self, state: State) -> None:
        return


class Evaluation:
    """`open_match` takes a number of copies, up to `at_once`, and how many of them will be filmed."""

    def __init__(
        self, config: RunConfig, open_match: Callable[[int, int], Match], at_once: int, watch: InfoWatch
    ) -> None:
        env = config.eval_env
        assert isinstance(env, EpisodicEnv)
        self._config = config
        self._env = env
        self._open_match = open_match
        self._at_once = at_once
        self._watch = watch
        self._scores = EpisodeScores(env.metrics, env.meanings)
        self._interleaved_rng = stream(config.eval_seed, "interleaved actions")
        self._interleaved_episode = -1
        self.matches: dict[tuple[int, int], Any] = {}

    def _match(self, copies: int, filmed: int = 0) -> Match:
        if (copies, filmed) not in self.matches:
            self.matches[copies, filmed] = self._open_match(copies, filmed)
        match: Match = self.matches[copies, filmed]
        return match

    def _step(self, match: Match, rngs: list[Rng], is_traced: bool = False) -> dict[int, Row]:
        return match.step(None if self._config.eval.deterministic else rngs, is_traced)

    def _score(self, match: Match, copy: int) -> Metrics:
        score, offered = match.score(copy)
        self._watch.note_episode(offered)
        return score

    def play(self, recording: Recording | None = None) -> Metrics:
        return self._scores.summarize(self.episodes(recording))

    def episodes(self, recording: Recording | None = None) -> list[Metrics]:
        """The same whole ones each time, several at once."""
        recording = recording or Recording()
        total = self._config.eval.episodes
        match = self._match(min(self._at_once, total), recording.filmed_episodes)
        recording.frames_per_second = match.frames_per_second
        scores = []
        at_once = min(self._at_once, match.most_episodes)
        for first in range(0, total, at_once):
            episodes = range(first, min(total, first + at_once))
            self._play_to_the_end(match, episodes, recording)
            scores += [self._score(match, copy) for copy in range(len(episodes))]
        if recording.keep_steps:
            rows = [row for episode in recording.steps.values() for row in episode]
            for key in getattr(self._env, "record", []):
                _fill_gaps(rows, key)
        return scores

    def _play_to_the_end(self, match: Match, episodes: range, recording: Recording) -> None:
        rngs = [stream(self._config.eval_seed, "evaluation actions", episode) for episode in episodes]
        match.begin(episodes)
        for _ in range(MAX_EPISODE_STEPS):
            if episodes[0] < recording.filmed_episodes:
                for copy in match.playing():
                    if episodes[copy] < recording.filmed_episodes:
                        recording.add_frame(episodes[copy], match.frame(copy))
            for copy, row in self._step(match, rngs, recording.keep_steps).items():
                recording.add_step(episodes[copy], **row)
            if not match.playing():
                return
        raise SettingError(self._env.endless(MAX_EPISODE_STEPS))

    def play_steps(self, count: int) -> list[Metrics]:
        """Interleaved mode: one copy goes on from where it was, under the policy as it is now."""
        match = self._match(1)
        finished = []
        for _ in range(count):
            if not match.playing():
                self._interleaved_episode += 1
                match.begin(range(self._interleaved_episode, self._interleaved_episode + 1))
            self._step(match, [self._interleaved_rng])
            if not match.playing():
                finished.append(self._scores.summarize([self._score(match, 0)]))
        return finished

    def state(self) -> State:
        if self._config.eval_mode != "interleaved":
            return {}
        own = {"episode": self._interleaved_episode, "rng": self._interleaved_rng.bit_generator.state}
        return self._match(1).state() | own

    def restore(self, state: State) -> None:
        if state and self._config.eval_mode == "interleaved":
            self._match(1).restore(state)
            self._interleaved_episode = state["episode"]
            self._interleaved_rng.bit_generator.state = state["rng"]

    def close(self) -> None:
        with ExitStack() as stack:
            while self.matches:
                stack.callback(self.matches.popitem()[1].close)


def info_columns(recorded: dict[str, Array]) -> Row:
    return {f"info.{key}": value for key, value in recorded.items()}


def _fill_gaps(rows: list[Row], key: str) -> None:
    """With NaN, where a step lacks this key of `env.record`."""
    column = f"info.{key}"
    shapes = sorted({row[column].shape for row in rows if column in row})
    if not shapes:
        raise InputError(f"env.record: no info[{key!r}] came with any of the {len(rows):,} observations in the trace.")
    if len(shapes) > 1:
        raise InputError(f"env.record: info[{key!r}] should keep one shape, but had {shapes[0]} and {shapes[1]}.")
    gap = np.full(shapes[0], np.nan, np.float32)
    for row in rows:
        row.setdefault(column, gap)
