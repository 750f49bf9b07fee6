"""Memory, and the share of time spent saving, in runs of ten times the usual steps.

usage: long_run.py [JOB ...]
"""

import subprocess
import sys
import time
from contextlib import suppress

import psutil
from common import OUTPUTS, RLRUN, read_rows, summary

JOBS = {
    "sac": ("env=pendulum buffer.capacity=20000", 100_000),
    "pursuit": ("agent=pursuit_central env=pursuit_small", 10_000_000),
    "prediction": ("agent=gtd env=rooms", 500_000),
    "collision": ("agent=gtd env=collision", 200_000),
}


def watch(name: str) -> None:
    (overrides, steps), folder = JOBS[name], OUTPUTS / f"long-{name}"
    command = [*RLRUN, *overrides.split(), f"steps={steps}", f"hydra.run.dir={folder}"]
    samples: list[list[int]] = [[] for _ in range(10)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        began = time.perf_counter()
        while run.poll() is None:
            time.sleep(min(1, (time.perf_counter() - began) / 100))
            # Before the first evaluation and after the last, there is no tenth to put a sample in.
            with suppress(psutil.Error, IndexError):
                step = int(read_rows(folder / "metrics.csv")[-1]["step"])
                samples[10 * step // steps].append(psutil.Process(run.pid).memory_info().rss)
    ended = summary(folder)
    print(
        f"{name}: most MB in each tenth {[round(max(tenth) / 1e6) for tenth in samples if tenth]}; "
        f"saving {ended['save_seconds']:.2f} of {ended['seconds']:.1f} s "
        f"({ended['save_seconds'] / ended['seconds']:.1%}); {ended['status']} at {ended['final']:.4g}",
        flush=True,
    )


if __name__ == "__main__":
    for job in sys.argv[1:] or JOBS:
        watch(job)
