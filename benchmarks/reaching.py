"""A cell with no bypass on the arm and on MotorNet, on one core, and what its units carry.

usage: reaching.py [arm|arm_sac|motornet ...] [--seeds 21 22 23]
"""

import argparse

import numpy as np
from baseline_tasks import TASKS
from common import FRESH_SEED, RLRUN, fresh_scores, measure, read_rows, summary, train

from rlrun.envs.arm import Arm

LINES = {
    "arm": "agent=ppo env=arm",
    "arm_sac": "agent=rnn_sac agent.cell=ctrnn env=arm env.copies=8 agent.gamma=0.95 steps=1e9 stop.seconds=300 "
    "eval.every=50000",
    "motornet": f"agent=ppo env=gym {TASKS['reach_gru']} agent.bypass=false agent.gamma=0.96 agent.lmbda=0.8 "
    "buffer.length=25 buffer.window=25 steps=1e9 stop.seconds=300 eval.every=500000",
}


def standing_still() -> float:
    env = Arm(1024)
    env.reset(seed=FRESH_SEED)
    return float(sum(env.step(np.zeros((1024, 6)))[1].mean() for _ in range(60)))


def report(name: str, seed: int) -> str:
    folder, _ = train(f"{name}-{seed}", f"{LINES[name]} seed={seed}")
    scores = fresh_scores(folder)
    line = f"{name} {seed}: {100 * scores['distance']:.2f} cm after {summary(folder)['train_seconds']:.0f} s"
    if name == "motornet":
        return line
    measure([*RLRUN, "activity", str(folder), "by=condition", "align=go", "lesions=1", f"eval.seed={FRESH_SEED}"])
    decoded = next(row["accuracy"] for row in read_rows(folder / "activity/decoding.csv") if row["time"] == "-1")
    silenced = float(read_rows(folder / "activity/lesions.csv")[-1]["return"])
    return (
        f"{line}; {100 * scores['drift']:.2f} cm before go; decoded just before go {decoded}; "
        f"return {scores['return']:.1f}, silenced {silenced:.1f}, standing still {standing_still():.1f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23])
    options = parser.parse_args()
    for name in options.tasks or LINES:
        for seed in options.seeds:
            print(report(name, seed), flush=True)
