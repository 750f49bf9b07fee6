"""What SAC learns with its defaults: when it first reaches a target, and its final score on fresh episodes.

usage: sac_tasks.py [ROW ...]
"""

import math
import subprocess
import sys
import time
from pathlib import Path

from common import OUTPUTS, RLRUN, fresh_scores, in_parallel, read_rows, summary

from rlrun.core.machine import cores

SEEDS = (1, 2, 3)
POPGYM = "env=gym env.id=popgym:popgym-{}-v0"
CONTROL = "agent=sac steps=20000 eval.every=5000"
MEMORY_TASKS = {
    "pendulum_novel": ("env=pendulum_novel", -200),
    "pendulum_nopos": ("env=pendulum_nopos", -250),
    "cartpole_novel": ("env=cartpole_novel", 475),
    "repeat_previous": (POPGYM.format("RepeatPreviousEasy"), 0.9),
    "repeat_first": (POPGYM.format("RepeatFirstEasy"), 0.9),
}
SOLVED = {"cartpole_novel": 499, "repeat_previous": 0.99, "repeat_first": 0.99}
"""These runs stop at the first evaluation that is all but perfect."""
ROWS = {
    "pendulum": ("env=pendulum", -200),
    **MEMORY_TASKS,
    "pendulum_nopos_reward": ("experiment=pendulum_nopos_reward", -200),
    "pendulum-sac": ("agent=sac env=pendulum", -200),
    "pendulum-rnn_sac": ("agent=rnn_sac env=pendulum", -200),
    **{f"{name}-sac": (f"{overrides} {CONTROL}", target) for name, (overrides, target) in MEMORY_TASKS.items()},
    "acrobot": ("env=gym env.id=Acrobot-v1", -100),
}


def train_until_solved(name: str, seed: int) -> tuple[Path, float]:
    folder, began = OUTPUTS / f"{name}-{seed}", time.perf_counter()
    overrides = f"{ROWS[name][0]} seed={seed} eval.episodes=30 eval.seed=1000 hydra.run.dir={folder}"
    with subprocess.Popen([*RLRUN, *overrides.split()], stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            time.sleep(0.1)
            if any(
                float(row["return_mean"]) >= SOLVED.get(name, math.inf) for row in read_rows(folder / "metrics.csv")
            ):
                run.terminate()
                break
    if run.returncode not in (0, 143):
        raise SystemExit(f"{name}, seed {seed}, exited with status {run.returncode}")
    return folder, time.perf_counter() - began


def learn(name: str, seed: int) -> None:
    target, (folder, seconds) = ROWS[name][1], train_until_solved(name, seed)
    rows = read_rows(folder / "metrics.csv")
    scores = [float(row["return_mean"]) for row in rows]
    first = next((row for row, score in zip(rows, scores, strict=True) if score >= target), None)
    reached = f"at {int(first['step']):,} ({float(first['seconds']):.0f} s)" if first else "never"
    print(
        f"{name}, seed {seed}: {target} {reached}; untrained {scores[0]:.3g}; "
        f"best {max(scores):.4g}; worst of the last half {min(scores[len(scores) // 2 :]):.4g}; "
        f"fresh {fresh_scores(folder)['return']:.4g} at {summary(folder)['steps']:,} ({seconds:.0f} s)",
        flush=True,
    )


if __name__ == "__main__":
    in_parallel(learn, [(name, seed) for name in sys.argv[1:] or ROWS for seed in SEEDS], cores())
