"""Kills runs and sweeps with SIGKILL at random moments, and checks that each resumes to the uninterrupted result.

Every other kill waits until a checkpoint is being written. Only one periodic checkpoint is kept.
"""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import RLRUN, in_parallel, read_rows, summary

from rlrun.run.saved import open_checkpoint

JOBS = {
    "sac": "env=gym env.id=Pendulum-v1 steps=1500 agent.warmup_steps=100 checkpoint.every=30 eval.every=250",
    # Its replay wraps seven times, and is large enough that old files are deleted.
    "pictures": "agent=sac env=gym env.id=CarRacing-v3 env.kwargs.max_episode_steps=40 steps=700 buffer.capacity=100 "
    "buffer.batch_size=4 agent.warmup_steps=20 checkpoint.every=9 eval.every=350 eval.episodes=1",
    "copies": "agent=sac env=gym env.id=Taxi-v4 env.action_mask=true env.kwargs.max_episode_steps=20 env.copies=3 "
    "env.isolate=true steps=2500 agent.warmup_steps=100 checkpoint.every=31 eval.every=500 eval.episodes=1",
    "pursuit": "agent=pursuit env=pursuit_small steps=100000 checkpoint.every=1500 eval.every=50000 env.max_cycles=90",
    "prediction": "agent=gtd env=collision lmbda=0.5 steps=30000 checkpoint.every=700 eval.every=2000",
    "sweep": "-m agent=td,gtd env=collision lmbda=0,0.3,0.6,0.9 steps=40000 checkpoint.every=900",
}


def command(name: str, folder: Path) -> list[str]:
    if (folder / "sweep.json").exists() or (folder / ".hydra/config.yaml").exists():
        return [*RLRUN, "resume", str(folder)]
    return [
        *RLRUN,
        *JOBS[name].split(),
        "checkpoint.keep=1",
        f"hydra.{'sweep' if name == 'sweep' else 'run'}.dir={folder}",
    ]


def result(folder: Path) -> object:
    if (folder / "results.csv").exists():
        return read_rows(folder / "results.csv"), [
            dict(np.load(path)) for path in sorted(folder.glob("jobs/*/curves.npz"))
        ]
    rows = [{key: row[key] for key in row if "second" not in key} for row in read_rows(folder / "metrics.csv")]
    (latest, run), (best, _) = (open_checkpoint(folder, which) for which in ("latest", "best"))
    state, losses = run.checkpoints.journal.read(latest.trainer)
    assert not losses.files and "notes" not in summary(folder)
    if "replay" in state:
        state["replay"] = {name: ring if name == "rng" else vars(ring) for name, ring in state["replay"].items()}
    return rows, read_rows(folder / "episodes.csv"), state, best.trainer | {"replay": None}


def names_in(folder: Path, pattern: str) -> set[Path]:
    try:
        return set(folder.glob(f"**/{pattern}"))
    except FileNotFoundError:
        return set()


def kill_once(name: str, folder: Path, rng: random.Random, in_mid_save: bool) -> bool:
    """False if the command ended first."""
    logs = names_in(folder, "events.*")
    with subprocess.Popen(command(name, folder), stdout=subprocess.DEVNULL, start_new_session=True) as process:
        # A new TensorBoard file shows that training has begun.
        while process.poll() is None and names_in(folder, "events.*") <= logs:
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.3))
        while in_mid_save and process.poll() is None and not names_in(folder, ".*.safetensors.partial"):
            time.sleep(0.001)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    if process.returncode > 0:
        raise SystemExit(f"{name}: resuming failed with status {process.returncode}")
    return process.returncode < 0


def torment(name: str, kills: int) -> int:
    rng, done = random.Random(name), 0
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch, "whole")
        subprocess.run(command(name, whole), stdout=subprocess.DEVNULL, check=True)
        while done < kills:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            while done < kills and kill_once(name, folder, rng, in_mid_save=done % 2 == 1):
                done += 1
            subprocess.run(command(name, folder), stdout=subprocess.DEVNULL, check=True)
            np.testing.assert_equal(result(folder), result(whole))
    print(f"{name}: killed {done} times, and equal to the uninterrupted result", flush=True)
    return done


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="for each job")
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    arguments = parser.parse_args()
    print(f"{sum(in_parallel(torment, [(name, arguments.kills) for name in arguments.jobs], 2))} kills")
