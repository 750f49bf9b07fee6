"""Evaluating any `Policy` on a Gymnasium env, such as that of a user's own trainer."""

import numpy as np
from gymnasium import spaces

from rlrun.config.run import RunConfig
from rlrun.core.errors import RunError
from rlrun.core.seeding import derive_seed
from rlrun.core.stats import summarize
from rlrun.core.trainer import Policy, Recording
from rlrun.core.types import Metrics
from rlrun.envs.common import MAX_EPISODE_STEPS
from rlrun.families.episodic import ask
from rlrun.families.sac.config import GymEnv
from rlrun.families.sac.episodes import ENDLESS, Env, film, make_env


def _episode(config: RunConfig, env: Env, policy: Policy, index: int, recording: Recording) -> tuple[float, int]:
    observation, _ = env.reset(seed=derive_seed(config.eval_seed, "evaluation", index))
    policy.reset()
    total, reward = 0.0, 0.0
    for length in range(1, MAX_EPISODE_STEPS + 1):
        film(env, index, recording)
        seen = np.array(spaces.flatten(env.observation_space, observation)) if recording.keep_steps else None
        action = ask(policy, observation, reward, config.eval.deterministic)
        observation, earned, terminated, truncated, _ = env.step(action)
        reward = float(np.asarray(earned).item())
        total += reward
        if recording.keep_steps:
            state = np.array(getattr(policy, "state", None))
            memory = {"states": state} if state.dtype.kind in "biuf" else {}
            recording.add_step(index, observations=seen, actions=np.array(action), rewards=reward, **memory)
        if terminated or truncated:
            return total, length
    raise RunError(ENDLESS)


def play(config: RunConfig, policy: Policy, recording: Recording | None) -> Metrics:
    assert isinstance(config.env, GymEnv)
    recording = recording or Recording()
    with make_env(config.env, render=bool(recording.filmed_episodes)) as env:
        episodes = [_episode(config, env, policy, index, recording) for index in range(config.eval.episodes)]
    return summarize(dict(zip(("return", "length"), zip(*episodes, strict=True), strict=True)))
