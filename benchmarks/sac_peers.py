"""Trains one peer until it reaches a return, then prints the step and the seconds spent evaluating.

usage: sac_peers.py sac|recurrent_ppo SEED EVAL_SEED EPISODES TARGET
"""

import sys
import time

import gymnasium
import numpy as np
import torch
from gymnasium.wrappers import TransformObservation

from rlrun.core.seeding import derive_seed

MOST_SECONDS = 300


def pendulum(velocity: bool) -> gymnasium.Env:
    env = gymnasium.make("Pendulum-v1")
    return env if velocity else TransformObservation(env, lambda seen: seen[:2], gymnasium.spaces.Box(-1, 1, (2,)))


def sac(seed: int):
    from stable_baselines3 import SAC

    return SAC("MlpPolicy", pendulum(velocity=True), learning_rate=1e-3, seed=seed), 250


def recurrent_ppo(seed: int):
    """RL Baselines3 Zoo's settings for PendulumNoVel-v1."""
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    network = {
        "ortho_init": False,
        "activation_fn": torch.nn.ReLU,
        "lstm_hidden_size": 64,
        "enable_critic_lstm": True,
        "net_arch": {"pi": [64], "vf": [64]},
    }
    envs = VecNormalize(DummyVecEnv([lambda: pendulum(velocity=False)] * 4), gamma=0.9)
    settings = {"n_steps": 1024, "n_epochs": 10, "gamma": 0.9, "gae_lambda": 0.95, "learning_rate": 1e-3}
    model = RecurrentPPO(
        "MlpLstmPolicy", envs, **settings, use_sde=True, sde_sample_freq=4, policy_kwargs=network, seed=seed
    )
    return model, 4096


def evaluate(model, eval_seed: int, episodes: int) -> float:
    """On the very episodes that rlrun's evaluation plays."""
    normalizer = model.get_vec_normalize_env()
    envs = [pendulum(velocity=normalizer is None) for _ in range(episodes)]
    seen = np.array([env.reset(seed=derive_seed(eval_seed, "evaluation", i))[0] for i, env in enumerate(envs)])
    state, total = None, 0.0
    for _ in range(200):
        actions, state = model.predict(
            normalizer.normalize_obs(seen) if normalizer else seen, state, deterministic=True
        )
        steps = [env.step(action) for env, action in zip(envs, actions, strict=True)]
        seen, total = np.array([step[0] for step in steps]), total + np.mean([step[1] for step in steps])
    return total


if __name__ == "__main__":
    seed, eval_seed, episodes, target = map(int, sys.argv[2:])
    # Their logger would spend seconds importing TensorFlow, only because rlrun has installed it.
    sys.modules["tensorflow"] = None
    torch.set_num_threads(1)
    deadline = time.perf_counter() + MOST_SECONDS
    model, every = {"sac": sac, "recurrent_ppo": recurrent_ppo}[sys.argv[1]](seed)
    evaluating, score = 0.0, -np.inf
    while score < target and time.perf_counter() - evaluating < deadline:
        model.learn(every, reset_num_timesteps=False)
        began = time.perf_counter()
        score = evaluate(model, eval_seed, episodes)
        evaluating += time.perf_counter() - began
    print(model.num_timesteps, evaluating, score >= target, flush=True)
