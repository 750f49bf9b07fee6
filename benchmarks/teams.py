"""What `agent=mappo` learns with its defaults in ten minutes: the last policy's score on fresh episodes.

usage: teams.py [TASK ...] [--seeds 1 2 3] [--folder DIR]

A run that is already in the folder is resumed, so a stopped benchmark can go on.
"""

import argparse
from pathlib import Path

import numpy as np
from common import FRESH_SEED, OUTPUTS, RLRUN, fresh_scores, measure, summary

import rlrun
from rlrun.core.stats import summarize

ZOO = "env=pettingzoo env.id="
RECALL = f"{ZOO}team_envs:Recall env.kwargs.length=16 import_path=[{Path(__file__).parent.parent / 'tests'}] steps=3e5"
TASKS = {
    "simple_spread": ZOO + "mpe2.simple_spread_v4",
    "foraging": "env=gym_team env.id=lbforaging:Foraging-8x8-2p-2f-coop-v3",
    "simple_tag": ZOO + "mpe2.simple_tag_v4",
    "multiwalker": ZOO + "sisl/multiwalker-v10",
    "recall": RECALL,
    "recall_gru": f"{RECALL} agent.cell=gru",
}


def tag_with_a_random_side(folder: Path, episodes: int = 300) -> None:
    """Each side's return, trained and at random, against the other's trained policy."""
    from mpe2 import simple_tag_v4

    policy, env = rlrun.load(folder), simple_tag_v4.parallel_env()
    for random_side in ("nobody", "adversary", "agent"):
        rng, returns = np.random.default_rng(FRESH_SEED), {side: np.zeros(episodes) for side in ("adversary", "agent")}
        for episode in range(episodes):
            observations, _ = env.reset(seed=FRESH_SEED + episode)
            policy.reset()
            while env.agents:
                drawn = {agent: int(rng.integers(5)) for agent in env.agents if agent.startswith(random_side)}
                observations, rewards, *_ = env.step(policy.act(observations) | drawn)
                for side, total in returns.items():
                    total[episode] += np.mean([paid for agent, paid in rewards.items() if agent.startswith(side)])
        print(f"  {random_side} at random: { ({name: round(value, 2) for name, value in summarize(returns).items()}) }")


def run(task: str, seed: int, folder: Path) -> None:
    overrides = f"agent=mappo {TASKS[task]} seed={seed} stop.seconds=600 hydra.run.dir={folder}"
    measure([*RLRUN, *(["resume", str(folder)] if folder.exists() else overrides.split())])
    ended = summary(folder)
    print(
        f"{folder.name}: {fresh_scores(folder)} at {ended['steps']:,} steps and {ended['train_seconds']:.0f} s",
        flush=True,
    )
    if task == "simple_tag":
        tag_with_a_random_side(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--folder", type=Path, default=OUTPUTS)
    options = parser.parse_args()
    for seed in options.seeds:
        for task in options.tasks or TASKS:
            run(task, seed, options.folder / f"{task}-{seed}")
