"""What teams learn with their defaults in ten minutes: the last policy's score on fresh episodes.

usage: teams.py [TASK ...] [--seeds 1 2 3] [--folder DIR] [--seconds 600]

A run that is already in the folder is resumed, so a stopped benchmark can go on.
"""

import argparse
from pathlib import Path

import numpy as np
import pettingzoo
from common import FRESH_SEED, OUTPUTS, RLRUN, fresh_scores, measure, summary
from noughts import blunders

import rlrun

HERE = Path(__file__).absolute().parent
ZOO = f"import_path=[{HERE},{HERE.parent / 'tests'}] env=pettingzoo env.id="
FORAGING = "env=gym_team env.id=lbforaging:Foraging-8x8-2p-2f-coop-v3"
RECALL = f"agent=mappo {ZOO}team_envs:Recall env.kwargs.length=16 steps=3e5"
TWO_STEPS = f"{ZOO}team_envs:TwoSteps steps=100000 agent.epsilon=1 agent.gamma=0.99"
"""The paper's protocol: it explores fully throughout."""
TASKS = {
    "foraging_qmix": f"agent=qmix {FORAGING}",
    "foraging_mappo": f"agent=mappo {FORAGING}",
    "two_steps_qmix": f"agent=qmix {TWO_STEPS}",
    "two_steps_vdn": f"agent=vdn {TWO_STEPS}",
    "tictactoe": f"agent=ippo {ZOO}classic/tictactoe-v3",
    "connect_four": f"agent=ippo {ZOO}classic/connect_four-v3",
    "simple_spread": f"agent=mappo {ZOO}mpe2.simple_spread_v4",
    "simple_spread_vdn": f"agent=vdn {ZOO}mpe2.simple_spread_v4",
    "simple_tag": f"agent=mappo {ZOO}mpe2.simple_tag_v4",
    "multiwalker": f"agent=mappo {ZOO}sisl/multiwalker-v10",
    "recall": RECALL,
    "recall_gru": f"{RECALL} agent.cell=gru",
}


def print_walks(folder: Path, episodes: int = 30) -> None:
    """Whether the walkers lose their return by falling, or by standing still."""
    policy, env = rlrun.load(folder), pettingzoo.make("parallel", "sisl/multiwalker-v10")
    distances = []
    for episode in range(episodes):
        observations, _ = env.reset(seed=FRESH_SEED + episode)
        policy.reset()
        package = env.unwrapped.env.package
        start = package.position.x
        while env.agents:
            observations, _, terminated, *_ = env.step(policy.act(observations))
        if not any(terminated.values()):
            distances.append(package.position.x - start)
    print(f"  {episodes - len(distances)} of {episodes} end early; the rest carry it {np.mean(distances):.2f} units")


def print_details(task: str, folder: Path) -> None:
    if task == "multiwalker":
        print_walks(folder)
    if task.startswith("two_steps"):
        for game in range(3):
            values = rlrun.load(folder).values({"scout_0": game, "scout_1": game}, state=np.eye(3)[game])
            print(f"  state {game}: {values['scout'].astype(float).round(2).tolist()}")
    if task == "tictactoe":
        print(f"  losing moves, of the positions reached: {[blunders(rlrun.load(folder), side) for side in (0, 1)]}")
    if task in ("tictactoe", "connect_four"):
        players = [str(folder), "noughts:perfect" if task == "tictactoe" else "random"]
        for rule in ("true", "false"):
            options = ["eval.episodes=1000", f"eval.deterministic={rule}", f"out={folder}/match"]
            table = measure([*RLRUN, "match", *players, *options]).output.splitlines()[1:6]
            print(f"  deterministic={rule}:", *table, sep="\n")


def run(task: str, seed: int, folder: Path, seconds: int) -> None:
    overrides = f"{TASKS[task]} seed={seed} stop.seconds={seconds} hydra.run.dir={folder}"
    measure([*RLRUN, *(["resume", str(folder)] if folder.exists() else overrides.split())])
    ended = summary(folder)
    scores = fresh_scores(folder, 64 if task == "multiwalker" else 200)
    print(f"{folder.name}: {scores} at {ended['steps']:,} steps and {ended['train_seconds']:.0f} s", flush=True)
    print_details(task, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--folder", type=Path, default=OUTPUTS)
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()
    for seed in options.seeds:
        for task in options.tasks or TASKS:
            run(task, seed, options.folder / f"{task}-{seed}", options.seconds)
