"""Evaluating the networks of one agent."""

from typing import Protocol

import numpy as np

from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.envs.episodes import Episodes, close_envs
from rlrun.envs.info import InfoWatch
from rlrun.envs.layout import Layout
from rlrun.experience.matches import Evaluation, Match, Row, info_columns

ENVS_AT_ONCE = 10


class Player(Protocol):
    """The caller keeps the recurrent state."""

    def blank_state(self, count: int = 1) -> Array: ...

    def noise(self, rng: Rng) -> Array: ...

    def act_in(self, envs: list[Episodes], state_em: Array, noise_ea: Array | None) -> tuple[Array, Array]:
        """An action for each env, and the next state. Without noise, the likeliest."""


class _OneAgent(Match):
    def __init__(self, envs: list[Episodes], player: Player) -> None:
        self.envs = envs
        self._player = player
        self._state_em = player.blank_state()
        self.frames_per_second = envs[0].frames_per_second

    def begin(self, episodes: range) -> None:
        self._state_em = self._player.blank_state(len(episodes))
        for env, episode in zip(self.envs, episodes, strict=False):
            env.start_episode(episode)
        for env in self.envs[: len(episodes)]:
            env.finish()

    def playing(self) -> list[int]:
        return [copy for copy, env in enumerate(self.envs) if env.running]

    def step(self, rngs: list[Rng] | None, is_traced: bool) -> dict[int, Row]:
        noise_ea = np.concatenate([self._player.noise(rng) for rng in rngs]) if rngs else None
        action_ea, self._state_em = self._player.act_in(self.envs[: len(self._state_em)], self._state_em, noise_ea)
        playing = self.playing()
        for copy in playing:
            self.envs[copy].start_step(action_ea[copy])
        rows = {}
        for copy in playing:
            env = self.envs[copy]
            before = env.seen
            env.finish()
            if is_traced:
                rows[copy] = {
                    "observations": _traced(env, before.observation),
                    "actions": env.actions.decode(action_ea[copy]),
                    "rewards": env.seen.reward,
                    "states": self._state_em[copy],
                    **info_columns(before.recorded),
                }
        return rows

    def frame(self, copy: int) -> Array:
        return np.asarray(self.envs[copy].host.call("render"))

    def score(self, copy: int) -> tuple[Metrics, set[str]]:
        return self.envs[copy].score(), self.envs[copy].seen.offered

    def state(self) -> State:
        return {"env": self.envs[0].state(), "memory": self._state_em}

    def restore(self, state: State) -> None:
        self.envs[0].restore(state["env"])
        self._state_em = state["memory"]

    def close(self) -> None:
        close_envs(self.envs)


def _traced(env: Episodes, parts: list[Array]) -> Array:
    # As float32, a trace of frames would take four times the memory.
    if len(parts) == 1 and parts[0].dtype == np.uint8 and parts[0].ndim > 1:
        return parts[0].ravel()
    return env.observations.encode(env.observations.nest(parts))


class Evaluator(Evaluation):
    def __init__(self, config: RunConfig, player: Player, watch: InfoWatch, layout: Layout) -> None:
        def open_match(copies: int, filmed: int) -> Match:
            options = config.eval_env
            assert isinstance(options, GymEnv)
            renders = [copy < filmed for copy in range(copies)]
            return _OneAgent(Episodes.open(options, config.eval_seed, "evaluation", renders, layout), player)

        super().__init__(config, open_match, ENVS_AT_ONCE, watch)

    @property
    def mask_width(self) -> int:
        return max((env.mask_width for match in self.matches.values() for env in match.envs), default=0)
