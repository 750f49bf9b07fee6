"""The status and scores of each setting in a run: one, or many if it is a fused job."""

import math

import numpy as np

from rlrun.core.results import COMPLETE, PRUNED, SCORES, read_pruned, statuses
from rlrun.core.types import Array
from rlrun.run.folder import RunFolder


def read_scores(folder: RunFolder, size: int) -> dict[str, Array]:
    summary = folder.summary()
    status = summary.get("status", "pending")
    status_g = np.full(size, status, object)
    scores = {name: np.full(size, math.nan if summary.get(name) is None else summary[name]) for name in SCORES}
    if status in COMPLETE and (curves := folder.curves(["diverged", "endless", *SCORES])):
        status_g[:] = statuses(curves)
        scores = {name: curves[name] for name in SCORES}
    status_g[read_pruned(folder.path)] = PRUNED
    return {"status": status_g, **scores}
