"""Halving against the full grid: the steps that each takes, and what its winner scores on fresh seeds.

usage: halving.py [TASK ...]
"""

import statistics
import sys
from pathlib import Path

from common import read_rows, summary, sweep

LINEAR = "alpha=2^-12..2^-1 lmbda=0,0.2,0.4,0.6,0.8,0.9"
TASKS = {
    "collision": f"agent=gtd env=collision {LINEAR} eta=0.25,1,4",
    "rooms": f"agent=td env=rooms {LINEAR} runs=10",
    "cartpole": "agent=ppo env=gym env.id=CartPole-v1 steps=36864 eval.every=4096 eval.episodes=5 objective=auc "
    "agent.lr=1e-4,1e-3,1e-2 agent.epochs=1,2,8 seed=0,1",
}
FRESH_SEEDS = 5


def steps_taken(folder: Path) -> int:
    """A pruned point of a fused job ends at the last pause that gave it a score."""
    from rlrun.run.pauses import scores_at_pauses

    total = 0
    places: dict[str, int] = {}
    for row in read_rows(folder / "results.csv"):
        job = folder / row["folder"]
        place = places[row["folder"]] = places.get(row["folder"], -1) + 1
        steps = summary(job)["steps"]
        if row["status"] == "pruned" and summary(job)["status"] != "pruned":
            pauses = scores_at_pauses(job)
            judged = [share for share, scores in pauses.items() if scores["final"][place] == scores["final"][place]]
            steps *= max(judged, default=min(pauses))
        total += steps
    return round(total)


def winner(folder: Path) -> str:
    rows = read_rows(folder / "confirmed.csv")
    scores = [float(row["auc"]) for row in rows]
    values = " ".join(f"{key}={value}" for key, value in rows[0].items() if key.startswith("agent."))
    return f"{values}: {statistics.mean(scores):.4g} ± {statistics.stdev(scores) / len(scores) ** 0.5:.2g}"


if __name__ == "__main__":
    for task in sys.argv[1:] or TASKS:
        for halving in ("false", "true"):
            stages = f"hydra.sweeper.halving={halving} hydra.sweeper.confirm={FRESH_SEEDS}"
            folder, _ = sweep(f"{task}-{halving}", f"{TASKS[task]} {stages}")
            print(f"{task}, halving={halving}: {steps_taken(folder):,} steps; {winner(folder)}", flush=True)
