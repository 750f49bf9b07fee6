"""Evaluating any `Policy` on a Gymnasium env, such as that of a user's own trainer."""

from contextlib import closing

import numpy as np
from gymnasium import spaces

from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import SettingError
from rlrun.core.seeding import derive_seed
from rlrun.core.trainer import Policy, Recording
from rlrun.core.types import Metrics
from rlrun.envs import masks
from rlrun.envs.building import takes
from rlrun.envs.common import GYM_TIME_LIMIT, MAX_EPISODE_STEPS
from rlrun.envs.gym_env import Env, layers_of, make_env_for_users_agent
from rlrun.envs.info import EpisodeScores, InfoReader, InfoWatch
from rlrun.envs.screen import frame_of
from rlrun.families.episodic import ask

ENDLESS = f"An evaluation episode had not ended after {MAX_EPISODE_STEPS:,} steps. {GYM_TIME_LIMIT}"


def _episode(
    config: RunConfig, env: Env, policy: Policy, index: int, reader: InfoReader, recording: Recording
) -> Metrics:
    observation, info = env.reset(seed=derive_seed(config.eval_seed, "evaluation", index))
    policy.reset()
    reader.begin()
    reader.read(info)
    total = reward = 0.0
    is_masked = getattr(config.eval_env, "action_mask", False)
    if is_masked is None:
        is_masked = takes(policy.act, "mask") and not isinstance(env.action_space, spaces.Box)
    for length in range(1, MAX_EPISODE_STEPS + 1):
        if index < recording.filmed_episodes:
            recording.frames_per_second = env.metadata.get("render_fps") or 30
            recording.add_frame(index, frame_of(env))
        seen = np.array(spaces.flatten(env.observation_space, observation)) if recording.keep_steps else None
        mask = masks.offered_by(layers_of(env), info) if is_masked else None
        action = ask(policy, observation, reward, config.eval.deterministic, mask)
        observation, earned, terminated, truncated, info = env.step(action)
        reader.read(info)
        reward = float(np.asarray(earned).item())
        total += reward
        if recording.keep_steps:
            state = np.array(getattr(policy, "state", None))
            memory = {"states": state} if state.dtype.kind in "biuf" else {}
            recording.add_step(index, observations=seen, actions=np.array(action), rewards=reward, **memory)
        if terminated or truncated:
            return {"return": total, "length": length, **reader.values}
    raise SettingError(ENDLESS)


def play(config: RunConfig, policy: Policy, recording: Recording | None) -> Metrics:
    options, recording = config.eval_env, recording or Recording()
    assert isinstance(options, GymEnv)
    awaited = [key for key in options.metrics if key not in options.meanings]
    reader, watch, episodes = InfoReader(options.metrics), InfoWatch(awaited), []
    with closing(make_env_for_users_agent(options, bool(recording.filmed_episodes), for_scores=True)) as env:
        for index in range(config.eval.episodes):
            episodes.append(_episode(config, env, policy, index, reader, recording))
            watch.note_episode(reader.offered)
    watch.insist()
    return EpisodeScores(options.metrics, options.meanings).summarize(episodes)
