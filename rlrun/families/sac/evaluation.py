"""Evaluation, on envs and seeds that training never touches."""

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import RunError
from rlrun.core.seeding import stream
from rlrun.core.stats import summarize
from rlrun.core.trainer import Recording
from rlrun.core.types import Array, Metrics, State
from rlrun.envs.common import MAX_EPISODE_STEPS
from rlrun.families.sac.config import GymEnv
from rlrun.families.sac.episodes import ENDLESS, Episodes, film
from rlrun.families.sac.player import Player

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
        player, state_em = self._player, self._player.blank_state(len(envs))
        rngs = [stream(self._config.eval_seed, "evaluation actions", env.index) for env in envs]
        for _ in range(MAX_EPISODE_STEPS):
            greedy = self._config.eval.deterministic
            noise_ea = None if greedy else np.concatenate([player.noise(rng) for rng in rngs])
            action_ea, state_em = player.act_in(envs, state_em, noise_ea)
            for env, action, state in zip(envs, action_ea, state_em, strict=True):
                if env.running and recording:
                    _step_and_record(env, action, state, recording)
                elif env.running:
                    env.step(action)
            if not any(env.running for env in envs):
                return
        raise RunError(ENDLESS)

    def play_steps(self, count: int) -> list[Metrics]:
        """Interleaved mode: one env goes on from where it was, under the policy as it is now."""
        player, (env,), finished = self._player, self._open(1), []
        for _ in range(count):
            if not env.running:
                env.begin()
                self._stream_state = player.blank_state()
            greedy = self._config.eval.deterministic
            noise_ea = None if greedy else player.noise(self._stream_rng)
            action_ea, self._stream_state = player.act_in([env], self._stream_state, noise_ea)
            env.step(action_ea[0])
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


def _step_and_record(env: Episodes, action: Array, state: Array, recording: Recording) -> None:
    film(env.env, env.index, recording)
    # As float32, a trace of frames would take four times the memory.
    is_one_frame = len(env.observation) == 1 and env.observation[0].dtype == np.uint8 and env.observation[0].ndim > 1
    seen = env.observation[0].ravel() if is_one_frame else env.flat_observation.copy()
    env.step(action)
    taken = env.actions.decode(action)
    recording.add_step(env.index, observations=seen, actions=taken, rewards=env.reward, states=state)
