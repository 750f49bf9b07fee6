"""What checkpoints cost, with a replay of the usual size and of ten times that. Each run fills its replay 1.2 times."""

import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
from common import summary, train

ENTRIES = 750
LOAD = """
import resource, sys, time
began = time.perf_counter()
import rlrun
rlrun.load(sys.argv[1])
print(f"{time.perf_counter() - began:.2f} s and {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")
"""


class Wide(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (ENTRIES,)), gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        return self.np_random.random(ENTRIES, np.float32), float(action), False, False, {}


gymnasium.register("Wide-v0", Wide, max_episode_steps=200)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


if __name__ == "__main__":
    for capacity in (100_000, 1_000_000):
        folder, cost = train(
            f"storage-{capacity}",
            f"agent=sac env=gym env.id=storage:Wide-v0 import_path=[benchmarks] buffer.capacity={capacity} "
            f"steps={capacity * 6 // 5} agent.update_every=1000 checkpoint.every=10000 "
            "eval.every=10000 eval.episodes=1",
        )
        replay, saving = capacity * ENTRIES * 4 / 1e6, summary(folder)["save_seconds"]
        largest = max(path.stat().st_size for path in (folder / "checkpoints").iterdir()) / 1e6
        loading = subprocess.run([sys.executable, "-P", "-c", LOAD, folder], check=True, capture_output=True, text=True)
        print(
            f"replay {replay:,.0f} MB: folder {megabytes(folder) / replay:.2f} times that; "
            f"a checkpoint {largest:.1f} MB; saving {saving:.1f} s in all; "
            f"training {cost.gigabytes:.2f} GB; rlrun.load {loading.stdout.strip()}",
            flush=True,
        )
        shutil.rmtree(folder)
