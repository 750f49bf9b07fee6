"""Memory, and the share of time spent saving, in a run of ten times the usual steps.

usage: long_run.py [OVERRIDE ...]
"""

import subprocess
import sys
import time
from contextlib import suppress

import psutil
from common import OUTPUTS, RLRUN, read_rows, summary

if __name__ == "__main__":
    folder, memory = OUTPUTS / "long", {}
    command = [
        *RLRUN,
        "env=pendulum",
        "steps=100000",
        "buffer.capacity=50000",
        *sys.argv[1:],
        f"hydra.run.dir={folder}",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            time.sleep(1)
            with suppress(psutil.Error, IndexError):
                step = int(read_rows(folder / "metrics.csv")[-1]["step"])
                memory.setdefault(step // 10_000, psutil.Process(run.pid).memory_info().rss)
    print("MB at each 10,000 steps:", [round(size / 1e6) for size in memory.values()])
    ended = summary(folder)
    print(f"saving: {ended['save_seconds']:.1f} of {ended['seconds']:.0f} s; final return {ended['final']:.0f}")
