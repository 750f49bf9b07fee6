"""SAC's defaults on small tasks with known optima. A score of 0 is a blind player's, and 1 the best that there is.

usage: sac_small.py [TASK ...] [--seeds 21 22]
"""

import argparse
from pathlib import Path

from common import fresh_scores, in_parallel, train

from rlrun.core.machine import cores

HERE = Path(__file__).parent
TASKS = {
    "quarter": "agent=sac env.id=small_envs:Quarter steps=5000",
    "aim": "agent=sac env.id=small_envs:Aim steps=3000",
    "maze": "agent=sac env.id=small_envs:Maze steps=10000",
    "door": "agent=sac env.id=small_envs:Door steps=8000",
    "regulator": "agent=sac env.id=small_envs:Regulator steps=5000",
    "recall": "agent=lstm_sac env.id=small_envs:Recall steps=5000",
    "brief_reach": "agent=lstm_sac agent.cell=min_gru:MinGru env.id=small_envs:Reach steps=20000",
}


def share(task: str, seed: int) -> float:
    path = f"import_path=[{HERE},{HERE.parent / 'docs' / 'examples'}]"
    folder, _ = train(f"{task}-{seed}", f"env=gym {TASKS[task]} env.metrics=[best,blind] seed={seed} {path}")
    scores = fresh_scores(folder)
    return (scores["return"] - scores["blind"]) / (scores["best"] - scores["blind"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23])
    options = parser.parse_args()
    for task in options.tasks or TASKS:
        shares = in_parallel(share, [(task, seed) for seed in options.seeds], cores())
        print(f"{task}: {'; '.join(f'{one:.3f}' for one in shares)}", flush=True)
