"""SAC's defaults on pictures, beside a random policy: scores on fresh episodes, time and memory.

usage: sac_pixels.py [TASK ...]
"""

import statistics
import sys

import gymnasium
from common import FRESH_SEED, fresh_scores, in_parallel, summary, train

# Each with its id, its overrides, its seeds, and the episodes that it is scored on.
TASKS = {
    "breakout": ("benchmarks.minatar_games:Breakout-v0", "agent=sac steps=50000", (1, 2, 3), 100),
    "car_racing": ("CarRacing-v3", "agent=lstm_sac steps=20000 eval.episodes=1", (1,), 5),
}


def random_score(env_id: str, episodes: int) -> float:
    env, returns = gymnasium.make(env_id), []
    env.action_space.seed(FRESH_SEED)
    for episode in range(episodes):
        env.reset(seed=FRESH_SEED + episode)
        total, done = 0.0, False
        while not done:
            _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
            total, done = total + reward, terminated or truncated
        returns.append(total)
    return statistics.mean(returns)


def learn(name: str, seed: int) -> None:
    env_id, overrides, _, episodes = TASKS[name]
    folder, cost = train(f"{name}-{seed}", f"env=gym env.id={env_id} {overrides} eval.every=10000 seed={seed}")
    replay = sum(path.stat().st_size for path in (folder / "replay").iterdir())
    score = fresh_scores(folder, episodes)["return"]
    print(
        f"{name}, seed {seed}: {score:.3g} after {summary(folder)['steps']:,} steps, "
        f"{cost.seconds:.0f} s and {cost.gigabytes:.2f} GB, of which replay is {replay / 1e9:.2f}",
        flush=True,
    )


if __name__ == "__main__":
    sys.path.append(".")
    names = sys.argv[1:] or list(TASKS)
    in_parallel(learn, [(name, seed) for name in names for seed in TASKS[name][2]], 2)
    for name in names:
        print(f"{name}, at random: {random_score(TASKS[name][0], TASKS[name][3]):.3g}")
