"""What trainers, sweeps and reports must agree on in a run's results."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.files import read_json
from rlrun.core.types import Array

COMPLETE = ("finished", "diverged", "endless")
"""The statuses of a run that has nothing left to do."""
PRUNED = "pruned"
"""The status of a point that a sweep stopped early. It has no scores."""
SCORES = ("auc", "auc_stderr", "final", "final_stderr")
CURVES = "curves.npz"
CONFIRMED = "confirmed"
"""A sweep's folder for the runs of its winners on fresh seeds."""
CONFIG = ".hydra/config.yaml"
SWEEP_PLAN = "sweep.json"
"""The files that make a folder a run, or a sweep."""
QUESTION_ARRAYS = ("questions", "question_errors", "question_baselines")
_OF_SOME_RUNS = ("endless", *QUESTION_ARRAYS)
"""Arrays of curves that only control has, or only a log."""


def read_settings(folder: Path) -> dict[str, list[float]]:
    """The points of a sweep that a fused run advances together, by parameter; empty for other runs."""
    path = folder / "settings.json"
    return dict(read_json(path)) if path.is_file() else {}


def read_pruned(folder: Path) -> list[int]:
    """The places among those points of the ones that were stopped early."""
    path = folder / "pruned.json"
    return list(read_json(path)["settings"]) if path.is_file() else []


def statuses(curves: Mapping[str, Array]) -> Array:
    """Of each setting. In the arrays, one that never ended an episode counts as diverged too."""
    return np.where(curves.get("endless", False), "endless", np.where(curves["diverged"], "diverged", "finished"))


def question_rows(curves: Mapping[str, Array]) -> list[dict[str, Any]]:
    """For a log: each question's final error under the best setting, beside that of predicting its mean."""
    if "question_errors" not in curves:
        return []
    columns = (curves[name].tolist() for name in QUESTION_ARRAYS)
    return [
        {"question": name, "error": error, "error of the mean": baseline, "ratio": error / baseline}
        for name, error, baseline in zip(*columns, strict=True)
    ]


def read_curves(folder: Path, names: Sequence[str] | None = None) -> dict[str, Array]:
    """What a linear run found for each setting; empty for other runs."""
    path = folder / CURVES
    if not path.is_file():
        return {}
    try:
        with np.load(path) as file:
            return {name: file[name] for name in names or file if name in file or name not in _OF_SOME_RUNS}
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        cure = f"Delete {folder / 'summary.json'}, and `rlrun resume` makes both."
        raise InputError(f"{path} is damaged. {cure}") from error
