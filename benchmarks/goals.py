"""Hindsight replay with the defaults, on sparse rewards: the last policy's success on fresh episodes, on one core.

usage: goals.py [TASK ...] [--seeds 21 22] [--peer]

With --peer, Stable-Baselines3's HER runs instead, with its own defaults.
"""

import argparse
import sys
import time
from pathlib import Path

from common import FRESH_SEED, fresh_scores, summary, train

TESTS = Path(__file__).parent.parent / "tests"
EPISODES = 100
TASKS = {
    "fetch_reach": ("sac", "gymnasium_robotics:FetchReach-v4", "is_success", 60),
    "bits": ("dqn", "goal_envs:Bits", "is_success", 300),
    "u_maze": ("sac", "gymnasium_robotics:PointMaze_UMaze-v3", "success", 300),
    "fetch_push": ("sac", "gymnasium_robotics:FetchPush-v4", "is_success", 1800),
}


def ours(task: str, seed: int) -> tuple[float, int]:
    agent, name, metric, seconds = TASKS[task]
    line = f"agent={agent} env=gym env.id={name} env.metrics=[{metric}] import_path=[{TESTS}]"
    folder, _ = train(f"{task}-{seed}", f"{line} seed={seed} steps=1e9 stop.seconds={seconds} eval.every=25000")
    return fresh_scores(folder, EPISODES)[metric], summary(folder)["steps"]


def peer(task: str, seed: int) -> tuple[float, int]:
    # Its logger would spend seconds importing TensorFlow.
    sys.modules["tensorflow"] = None
    sys.path.append(str(TESTS))
    import goal_envs
    import gymnasium
    import stable_baselines3 as sb3
    import torch

    torch.set_num_threads(1)
    agent, name, metric, seconds = TASKS[task]
    env = goal_envs.Bits() if task == "bits" else gymnasium.make(name)
    options = {"replay_buffer_class": sb3.HerReplayBuffer, "learning_starts": 1000, "seed": seed}
    model = getattr(sb3, agent.upper())("MultiInputPolicy", env, **options)
    end = time.process_time() + seconds
    # DQN's exploration falls over the first tenth of these steps.
    model.learn(200_000, callback=lambda *_: time.process_time() < end)
    successes = 0
    for episode in range(EPISODES):
        (seen, info), is_over = env.reset(seed=FRESH_SEED + episode), False
        while not is_over:
            seen, _, terminated, truncated, info = env.step(model.predict(seen, deterministic=True)[0])
            is_over = terminated or truncated
        successes += bool(info[metric])
    return successes / EPISODES, model.num_timesteps


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[21])
    parser.add_argument("--peer", action="store_true")
    options = parser.parse_args()
    side = peer if options.peer else ours
    for task in options.tasks or TASKS:
        for seed in options.seeds:
            success, steps = side(task, seed)
            print(f"{side.__name__} {task} {seed}: {success:.2f} after {steps:,} steps", flush=True)
