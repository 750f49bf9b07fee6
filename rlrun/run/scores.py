"""The status and scores of each setting in a run: one, or many if it is a fused job."""

import math

import numpy as np

from rlrun.core.types import Array
from rlrun.run.folder import RunFolder

SCORES = ("auc", "auc_stderr", "final", "final_stderr")


def read_scores(folder: RunFolder, size: int) -> dict[str, Array]:
    summary = folder.summary()
    status, curves = summary.get("status", "pending"), folder.path / "curves.npz"
    if status in ("finished", "diverged") and curves.is_file():
        with np.load(curves) as file:
            statuses = np.where(file["diverged"], "diverged", "finished")
            return {"status": statuses, **{name: file[name] for name in SCORES}}
    scores = {name: np.full(size, math.nan if summary.get(name) is None else summary[name]) for name in SCORES}
    return {"status": np.full(size, status), **scores}
