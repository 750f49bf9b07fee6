"""What SAC's defaults learn in a fixed time on one core: the last policy's score on fresh episodes.

A result that is already in the folder is not run again, so a stopped benchmark can go on.
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from common import OUTPUTS, RLRUN, fresh_scores, in_parallel, measure, read_rows

from rlrun.core.machine import cores

PLAIN, MEMORY = "agent=sac env=gym env.id=", "agent=lstm_sac env=gym env.id="
TUNED_ON = {
    "Hopper-v5": PLAIN + "Hopper-v5",
    "HalfCheetah-v5": PLAIN + "HalfCheetah-v5",
    "BipedalWalker-v3": PLAIN + "BipedalWalker-v3",
    "LunarLander-v3": PLAIN + "LunarLander-v3",
    "MountainCarContinuous-v0": PLAIN + "MountainCarContinuous-v0",
    "HalfCheetah-novel": MEMORY + "HalfCheetah-v5 env.observe=[0,1,2,3,4,5,6,7]",
    "cartpole_novel": "agent=lstm_sac env=cartpole_novel",
    "CountRecallEasy": MEMORY + "popgym:popgym-CountRecallEasy-v0",
}
# Chosen before any tuning, and never run during it.
HELD_OUT = {
    "Walker2d-v5": PLAIN + "Walker2d-v5",
    "Hopper-novel": MEMORY + "Hopper-v5 env.observe=[0,1,2,3,4]",
}
LARGE = {name: PLAIN + name for name in ("Ant-v5", "Humanoid-v5")}
QUICK = {"Acrobot-v1": PLAIN + "Acrobot-v1", "Pendulum-novel": MEMORY + "Pendulum-v1 env.observe=[0,1]"}
TASKS = TUNED_ON | HELD_OUT | LARGE | QUICK
PEERS = ("sb3", "rltools")
PEERS_TASKS = ("Hopper-v5", "HalfCheetah-v5", "BipedalWalker-v3")
ALWAYS_HELD = "agent.noise_hold=16 agent.warmup_steps=1000"
SLOW = "agent.tau=0.02"
ABLATIONS = {
    "Hopper-v5": [
        "agent.atoms=1",
        "agent.n_step=1",
        "agent.unit_weights=false",
        "agent.actor_layer_norm=false",
        "agent.center_entropy=true",
        "agent.optimizer=adam",
        "agent.lower_twin=false",
        "agent.horizon_doubling=0",
        "agent.average=0",
        "buffer.recency=1",
        ALWAYS_HELD,
    ],
    "HalfCheetah-v5": ["agent.lower_twin=false"],
    "LunarLander-v3": [
        "agent.center_entropy=true",
        "agent.dueling=false",
        "agent.imitate=false",
        "agent.noise_hold=16",
    ],
    "cartpole_novel": ["agent.center_entropy=false"],
    "Acrobot-v1": ["agent.noise_hold=1"],
    "MountainCarContinuous-v0": [ALWAYS_HELD],
    "Pendulum-novel": [SLOW, f"{SLOW} agent.shared_encoder=false", f"{SLOW} agent.prediction_weight=0"],
    "HalfCheetah-novel": [SLOW, f"{SLOW} agent.prediction_weight=0"],
}
ABLATION_STEPS = dict.fromkeys(ABLATIONS, 25_000) | {
    "HalfCheetah-v5": 40_000,
    "cartpole_novel": 100_000,
    "Acrobot-v1": 12_000,
    "MountainCarContinuous-v0": 10_000,
    "Pendulum-novel": 4000,
    "HalfCheetah-novel": 15_000,
}
EVERY_STEPS = 25_000


class Job(NamedTuple):
    task: str
    arm: str
    """A peer's name, or our overrides."""
    seed: int
    seconds: int = 300
    steps: int = 100_000_000


def jobs_of(part: str, seeds: list[int] | None) -> list[Job]:
    if part == "targets":
        return [Job(task, "", seed) for seed in seeds or range(41, 49) for task in TUNED_ON]
    if part == "large":
        return [Job(task, "", seed, 3600, 100_000) for seed in seeds or (41,) for task in LARGE]
    if part == "held_out":
        return [Job(task, "", seed) for seed in seeds or (41, 42, 43) for task in HELD_OUT]
    if part == "peers":
        return [Job(task, arm, seed, 200) for seed in seeds or (41,) for task in PEERS_TASKS for arm in ("", *PEERS)]
    if part == "long":
        return [Job("CountRecallEasy", "", seed, 1800) for seed in seeds or (41,)]
    arms = [(task, arm) for task, removals in ABLATIONS.items() for arm in ("", *removals)]
    return [Job(task, arm, seed, 1800, ABLATION_STEPS[task]) for seed in seeds or range(21, 26) for task, arm in arms]


def train_peer(job: Job) -> dict:
    script = Path(__file__).with_name("sac_rivals.py")
    output = measure([sys.executable, str(script), job.arm, job.task, str(job.seed), str(job.seconds)]).output
    curve = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return {"score": curve[-1]["score"], "curve": curve}


def train_ours(job: Job, folder: Path) -> dict:
    overrides = f"{TASKS[job.task]} {job.arm} seed={job.seed} steps={job.steps} stop.seconds={job.seconds} threads=1"
    if folder.exists():
        measure([*RLRUN, "resume", str(folder)])
    else:
        measure([*RLRUN, *overrides.split(), f"eval.every={EVERY_STEPS}", f"hydra.run.dir={folder}"])
    curve = [
        {
            "step": int(row["step"]),
            "seconds": float(row["seconds"]) - float(row["eval_seconds"]),
            "score": float(row["return_mean"]),
        }
        for row in read_rows(folder / "metrics.csv")
    ]
    return {"score": fresh_scores(folder, 200 if "popgym" in overrides else 20)["return"], "curve": curve}


def run(job: Job, root: Path) -> dict:
    name = "-".join(map(str, job)).replace(" ", "+").replace("=", "_")
    path = root / f"{name}.json"
    if not path.exists():
        path.write_text(json.dumps(train_peer(job) if job.arm in PEERS else train_ours(job, root / name)))
    result = json.loads(path.read_text())
    scores = " ".join(f"{point['score']:.4g}" for point in result["curve"] if point["step"])
    end = "{step:,} steps and {seconds:.0f} s".format(**result["curve"][-1])
    print(f"{name}: {result['score']:.4g} at {end}. Every {EVERY_STEPS:,}: {scores}", flush=True)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["targets", "held_out", "large", "peers", "long", "ablation"])
    parser.add_argument("tasks", nargs="*", help="only these")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--folder", type=Path, default=OUTPUTS)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    jobs = [job for job in jobs_of(options.part, options.seeds) if job.task in (options.tasks or TASKS)]
    scores = defaultdict(list)
    for job, result in zip(jobs, in_parallel(run, [(job, options.folder) for job in jobs], cores()), strict=True):
        scores[job.task, job.arm or "defaults"].append(result["score"])
    for (task, arm), values in scores.items():
        print(f"{task}, {arm}: median {statistics.median(values):.4g} of {', '.join(f'{v:.4g}' for v in values)}")
