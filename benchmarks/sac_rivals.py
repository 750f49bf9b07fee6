"""Trains a peer's SAC with its own defaults, and prints a line of JSON for each evaluation.

usage: sac_rivals.py sb3|rltools ENV SEED SECONDS

It imports nothing of rlrun's, since rltools refuses MKL in a process that has PyTorch.
"""

import json
import sys
import time
from collections.abc import Callable

import gymnasium
import numpy as np

EVERY_STEPS, EPISODES, FIRST_EPISODE_SEED = 25_000, 10, 2000
Learner = tuple[Callable[[], int], Callable[[np.ndarray], np.ndarray]]
"""One trains a little and gives the steps so far; the other acts greedily."""


def make(name: str) -> gymnasium.Env:
    return gymnasium.wrappers.RescaleAction(gymnasium.make(name), -1, 1)


def sb3(name: str, seed: int) -> Learner:
    # Its logger would spend seconds importing TensorFlow, only because rlrun has installed it.
    sys.modules["tensorflow"] = None
    import torch
    from stable_baselines3 import SAC

    torch.set_num_threads(1)
    model = SAC("MlpPolicy", make(name), seed=seed)
    return (
        lambda: model.learn(100, reset_num_timesteps=False).num_timesteps,
        lambda seen: model.predict(seen, deterministic=True)[0],
    )


def rltools(name: str, seed: int) -> Learner:
    from rltools import SAC

    def seeded() -> gymnasium.Env:
        env = make(name)
        env.reset(seed=seed)
        return env

    module = SAC(seeded, enable_evaluation=False, STEP_LIMIT=1_000_000, interface_name=name.partition("-")[0])
    state, steps = module.State(seed), 0

    def train() -> int:
        nonlocal steps
        for _ in range(100):
            state.step()
        steps += 100
        return steps

    return train, lambda seen: state.action(seen.astype(np.float32))


def evaluate(name: str, act: Callable[[np.ndarray], np.ndarray]) -> float:
    env, total = make(name), 0.0
    for episode in range(EPISODES):
        (seen, _), is_over = env.reset(seed=FIRST_EPISODE_SEED + episode), False
        while not is_over:
            seen, reward, terminated, truncated, _ = env.step(act(seen))
            total, is_over = total + float(reward), terminated or truncated
    return total / EPISODES


if __name__ == "__main__":
    peer, name, seed, budget = sys.argv[1:]
    train, act = {"sb3": sb3, "rltools": rltools}[peer](name, int(seed))
    seconds = 0.0
    while seconds < float(budget):
        began = time.process_time()
        step = train()
        seconds += time.process_time() - began
        if step % EVERY_STEPS == 0 or seconds >= float(budget):
            print(json.dumps({"step": step, "seconds": seconds, "score": evaluate(name, act)}), flush=True)
