"""Evaluation, on envs and seeds that training never touches."""

import numpy as np

from rlrun.agents.sac.player import Player
from rlrun.config.run import RunConfig
from rlrun.config.sac import GymEnv
from rlrun.core.errors import RunError
from rlrun.core.seeding import stream
from rlrun.core.stats import summarize
from rlrun.core.trainer import Recording
from rlrun.core.types import Metrics, State
from rlrun.envs.gym import MAX_EPISODE_STEPS, Episodes

ENVS_AT_ONCE = 10


class Evaluator:
    def __init__(self, config: RunConfig, player: Player) -> None:
        assert isinstance(config.env, GymEnv)
        self._config, self._env_config, self._player = config, config.env, player
        self._envs: list[Episodes] = []
        self._stream_state = player.blank_state()
        self._stream_rng = stream(config.eval_seed, "interleaved actions")

    def _open(self, count: int, render: bool = False) -> list[Episodes]:
        while len(self._envs) < count:
            self._envs.append(Episodes(self._env_config, self._config.eval_seed, "evaluation", render))
        return self._envs[:count]

    def play(self, recording: Recording | None = None) -> Metrics:
        """The same whole episodes each time, several at once."""
        returns, lengths, total = [], [], self._config.eval.episodes
        for first in range(0, total, ENVS_AT_ONCE):
            envs = self._open(min(ENVS_AT_ONCE, total - first), bool(recording and recording.filmed_episodes))
            for index, env in enumerate(envs, first):
                env.begin(index)
            self._finish(envs, recording)
            returns += [env.total_reward for env in envs]
            lengths += [env.length for env in envs]
        return summarize({"return": returns, "length": lengths})

    def _finish(self, envs: list[Episodes], recording: Recording | None) -> None:
        player, state_ns = self._player, self._player.blank_state(len(envs))
        rngs = [stream(self._config.eval_seed, "evaluation actions", env.index) for env in envs]
        for _ in range(MAX_EPISODE_STEPS):
            noise_na = None
            if not self._config.eval.deterministic:
                noise_na = np.concatenate([player.noise(rng, envs[0].actions.size) for rng in rngs])
            action_na, state_ns = player.act(player.input_of(envs), state_ns, noise_na)
            for env, action, state in zip(envs, action_na, state_ns, strict=True):
                if not env.running:
                    continue
                if recording and env.index < recording.filmed_episodes:
                    recording.frames_per_second = env.env.metadata.get("render_fps") or 30
                    recording.add_frame(env.index, np.asarray(env.env.render()))
                observation = env.observation
                env.step(action)
                if recording:
                    taken = env.actions.decode(action)
                    recording.add_step(
                        env.index, observations=observation, actions=taken, rewards=env.reward, states=state
                    )
            if not any(env.running for env in envs):
                return
        raise RunError(
            f"An evaluation episode passed {MAX_EPISODE_STEPS:,} steps. "
            "Set env.kwargs.max_episode_steps, or use eval.mode=interleaved."
        )

    def play_steps(self, count: int) -> list[Metrics]:
        """Interleaved mode: one env goes on from where it was, under the policy as it is now."""
        player, (env,), finished = self._player, self._open(1), []
        for _ in range(count):
            if not env.running:
                env.begin()
                self._stream_state = player.blank_state()
            greedy = self._config.eval.deterministic
            noise_na = None if greedy else player.noise(self._stream_rng, env.actions.size)
            action_na, self._stream_state = player.act(player.input_of([env]), self._stream_state, noise_na)
            env.step(action_na[0])
            if not env.running:
                finished.append(summarize({"return": [env.total_reward], "length": [env.length]}))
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
        for env in self._envs:
            env.close()
