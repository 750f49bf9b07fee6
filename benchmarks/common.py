"""Running commands as a user would, and measuring them."""

import csv
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

# Without -P, the clone would hide the installed package, and both sides of a race would run its code.
RLRUN = [sys.executable, "-P", "-m", "rlrun"]
OUTPUTS = Path("outputs/benchmarks") / time.strftime("%Y-%m-%d_%H-%M-%S")
FRESH_SEED = 2000
"""The root of the episodes that final scores use. Neither tuning nor training's evaluations see them."""


@dataclass
class Measured:
    seconds: float
    gigabytes: float
    """The peak of the summed resident memory of all its processes."""
    output: str


def measure(command: list[str], **options: Any) -> Measured:
    began, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        while True:
            try:
                output, _ = process.communicate(timeout=0.5)
                break
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error):
                    root = psutil.Process(process.pid)
                    peak = max(peak, sum(p.memory_info().rss for p in [root, *root.children(recursive=True)]))
    if process.returncode:
        raise SystemExit(f"{command} exited with status {process.returncode}")
    return Measured(time.perf_counter() - began, peak / 1e9, output)


def train(name: str, overrides: str) -> tuple[Path, Measured]:
    folder = OUTPUTS / name
    return folder, measure([*RLRUN, *overrides.split(), f"hydra.run.dir={folder}"])


def sweep(name: str, overrides: str) -> tuple[Path, Measured]:
    folder = OUTPUTS / name
    return folder, measure([*RLRUN, "-m", *overrides.split(), f"hydra.sweep.dir={folder}"])


def fresh_scores(folder: Path, episodes: int = 200) -> dict[str, float]:
    output = measure([*RLRUN, "eval", str(folder), f"eval.episodes={episodes}", f"eval.seed={FRESH_SEED}"]).output
    return {name: float(mean) for name, mean in re.findall(r"^  (\w+) (\S+)", output, re.MULTILINE)}


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().split("\n")[:-1])) if path.exists() else []


def summary(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "summary.json").read_text())


def in_parallel(function: Callable[..., Any], jobs: Iterable[tuple], at_once: int) -> list[Any]:
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(lambda job: function(*job), jobs))
