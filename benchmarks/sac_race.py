"""Time to a return of -200, ours beside the peers': start-up included, evaluation excluded.

Every process has one thread, and two run at a time. With `--beside PYTHON`, the rival is not a peer but the rlrun
that is installed for that interpreter, such as an earlier release.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import OUTPUTS, RLRUN, in_parallel, read_rows

TARGET, EVAL_SEED, EPISODES = -200, 1000, 30
RACES = {"pendulum_novel": ("recurrent_ppo", ["lstm_sac"]), "pendulum": ("sac", ["lstm_sac", "sac"])}


def ours(agent: str, env: str, seed: int, command: list[str] = RLRUN) -> tuple[float, int]:
    folder = OUTPUTS / f"race-{agent}-{env}-{seed}{'' if command is RLRUN else '-other'}"
    overrides = f"agent={agent} env={env} seed={seed} eval.every=250 eval.seed={EVAL_SEED} eval.episodes={EPISODES}"
    began = time.perf_counter()
    with subprocess.Popen([*command, *overrides.split(), f"hydra.run.dir={folder}"], stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            time.sleep(0.05)
            for row in read_rows(folder / "metrics.csv"):
                if float(row["return_mean"]) >= TARGET:
                    run.terminate()
                    return time.perf_counter() - began - float(row["eval_seconds"]), int(row["step"])
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, run.args)
    return float("inf"), 0


def peer(name: str, _: str, seed: int) -> tuple[float, int]:
    script = Path(__file__).with_name("sac_peers.py")
    began = time.perf_counter()
    command = [sys.executable, str(script), name, *map(str, (seed, EVAL_SEED, EPISODES, TARGET))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        steps, evaluating, reached = run.stdout.readline().split()
        seconds = time.perf_counter() - began - float(evaluating)
    if reached != "True":
        print(f"{name}, seed {seed}, stopped short of the target: its time is a lower bound.")
    return seconds, int(steps)


def race(runner, name: str, env: str, seed: int) -> tuple[str, float]:
    seconds, steps = runner(name, env, seed)
    label = f"{env}: {runner.__name__} {name}"
    print(f"{label}, seed {seed}: {steps:,} steps, {seconds:.1f} s", flush=True)
    return label, seconds


def beside(python: str, seeds: int) -> None:
    """Each seed runs under both at once, so that they meet the same machine."""
    for env, (_, agents) in RACES.items():
        for agent in agents:
            commands = RLRUN, [python, "-P", "-m", "rlrun"]
            pairs = [
                in_parallel(ours, [(agent, env, seed, which) for which in commands], 2) for seed in range(1, seeds + 1)
            ]
            this, other = (statistics.median(seconds for seconds, _ in side) for side in zip(*pairs, strict=True))
            steps = [[count for _, count in side] for side in zip(*pairs, strict=True)]
            print(f"{env} {agent}: median {this:.2f} s against {other:.2f} s, {this / other:.3f}; steps {steps}")


def against_peers() -> None:
    jobs = [(peer, rival, env, seed) for env, (rival, _) in RACES.items() for seed in (1, 2, 3)]
    jobs += [(ours, name, env, seed) for env, (_, names) in RACES.items() for name in names for seed in range(1, 6)]
    results = in_parallel(race, jobs, 2)
    medians = {label: statistics.median(s for other, s in results if other == label) for label, _ in results}
    for label, median in medians.items():
        env = label.partition(":")[0]
        print(f"{label}: median {median:.1f} s, {median / medians[f'{env}: peer {RACES[env][0]}']:.3f} of the peer's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", metavar="PYTHON")
    parser.add_argument("--seeds", type=int, default=15, help="how many, with --beside")
    options = parser.parse_args()
    if options.beside:
        beside(options.beside, options.seeds)
    else:
        against_peers()
