"""Evaluation, on envs and seeds that training never touches."""

import numpy as np

from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import SettingError
from rlrun.core.seeding import stream
from rlrun.core.trainer import Recording
from rlrun.core.types import Array, Metrics, State
from rlrun.envs.common import MAX_EPISODE_STEPS
from rlrun.envs.episodes import Episodes, close_envs
from rlrun.envs.info import EpisodeScores, InfoWatch
from rlrun.envs.layout import Layout
from rlrun.experience.playback import ENDLESS
from rlrun.networks.player import Player

ENVS_AT_ONCE = 10


class Evaluator:
    def __init__(self, config: RunConfig, player: Player, watch: InfoWatch, layout: Layout) -> None:
        env = config.eval_env
        assert isinstance(env, GymEnv)
        self._config, self._env_config, self._player, self._watch = config, env, player, watch
        self._layout = layout
        self._envs: list[Episodes] = []
        self._scores = EpisodeScores(env.metrics, env.meanings)
        self._stream_state = player.blank_state()
        self._stream_rng = stream(config.eval_seed, "interleaved actions")

    def _open(self, count: int, filmed: int = 0) -> list[Episodes]:
        renders = [place < filmed for place in range(len(self._envs), count)]
        self._envs += Episodes.open(self._env_config, self._config.eval_seed, "evaluation", renders, self._layout)
        return self._envs[:count]

    @property
    def mask_width(self) -> int:
        return max((env.mask_width for env in self._envs), default=0)

    def _score(self, env: Episodes) -> Metrics:
        self._watch.note_episode(env.seen.offered)
        return env.score()

    def play(self, recording: Recording | None = None) -> Metrics:
        """The same whole episodes each time, several at once."""
        episodes, total = list[Metrics](), self._config.eval.episodes
        for first in range(0, total, ENVS_AT_ONCE):
            envs = self._open(min(ENVS_AT_ONCE, total - first), recording.filmed_episodes if recording else 0)
            for index, env in enumerate(envs, first):
                env.start_episode(index)
            for env in envs:
                env.finish()
            self._finish(envs, recording)
            episodes += map(self._score, envs)
        return self._scores.summarize(episodes)

    def _finish(self, envs: list[Episodes], recording: Recording | None) -> None:
        player, state_em = self._player, self._player.blank_state(len(envs))
        rngs = [stream(self._config.eval_seed, "evaluation actions", env.index) for env in envs]
        for _ in range(MAX_EPISODE_STEPS):
            greedy = self._config.eval.deterministic
            noise_ea = None if greedy else np.concatenate([player.noise(rng) for rng in rngs])
            action_ea, state_em = player.act_in(envs, state_em, noise_ea)
            playing = [entry for entry in zip(envs, action_ea, state_em, strict=True) if entry[0].running]
            for env, action, _ in playing:
                if recording and env.index < recording.filmed_episodes:
                    recording.frames_per_second = env.frames_per_second
                    recording.add_frame(env.index, env.host.call("render"))
                env.start_step(action)
            for env, action, state in playing:
                before = _traced(env) if recording and recording.keep_steps else None
                env.finish()
                if recording:
                    taken = env.actions.decode(action)
                    recording.add_step(
                        env.index, observations=before, actions=taken, rewards=env.seen.reward, states=state
                    )
            if not any(env.running for env in envs):
                return
        raise SettingError(ENDLESS)

    def play_steps(self, count: int) -> list[Metrics]:
        """Interleaved mode: one env goes on from where it was, under the policy as it is now."""
        player, (env,), finished = self._player, self._open(1), []
        for _ in range(count):
            if not env.running:
                env.begin(env.index + 1)
                self._stream_state = player.blank_state()
            greedy = self._config.eval.deterministic
            noise_ea = None if greedy else player.noise(self._stream_rng)
            action_ea, self._stream_state = player.act_in([env], self._stream_state, noise_ea)
            env.step(action_ea[0])
            if not env.running:
                finished.append(self._scores.summarize([self._score(env)]))
        return finished

    def state(self) -> State:
        if self._config.eval_mode != "interleaved":
            return {}
        rng = self._stream_rng.bit_generator.state
        return {"env": self._open(1)[0].state(), "memory": self._stream_state, "rng": rng}

    def restore(self, state: State) -> None:
        if state and self._config.eval_mode == "interleaved":
            self._open(1)[0].restore(state["env"])
            self._stream_state = state["memory"]
            self._stream_rng.bit_generator.state = state["rng"]

    def close(self) -> None:
        envs = self._envs
        self._envs = []
        close_envs(envs)


def _traced(env: Episodes) -> Array:
    parts = env.seen.observation
    # As float32, a trace of frames would take four times the memory.
    is_one_frame = len(parts) == 1 and parts[0].dtype == np.uint8 and parts[0].ndim > 1
    return parts[0].ravel() if is_one_frame else env.observations.encode(env.observations.nest(parts))
