"""Stored runs as DataFrames. Nothing here imports a framework."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rlrun.analysis.runs import Run
from rlrun.config.tree import flatten
from rlrun.core import secrets
from rlrun.core.errors import InputError, warn
from rlrun.core.results import CONFIRMED, SCORES, read_curves, read_settings
from rlrun.registry import parse_run
from rlrun.report.finding import find_runs
from rlrun.run.folder import RunFolder
from rlrun.run.scores import read_scores

Folders = Sequence[str | os.PathLike[str]]


def _runs(folders: Folders) -> list[Run]:
    """Runs that repeat a sweep's points on fresh seeds come only when their own folder is named."""
    for folder in folders:
        if not isinstance(folder, str | os.PathLike):
            raise InputError(f"Each argument is one folder, not {folder!r:.80}.")
    secrets.forget()
    paths = [Path(folder).expanduser().absolute() for folder in folders or ["outputs"]]
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    runs = [run for run in find_runs(paths) if run.stage != CONFIRMED or {*run.path.parents[:2], run.path} & {*paths}]
    return [run for run in runs if not run.is_rerun or {run.path, run.path.parent} & {*paths}]


def _points(run: Run) -> list[dict[str, Any]]:
    """A row for each of the run's settings."""
    shared: dict[str, Any] = {"folder": str(run.path), "status": run.status, **dict.fromkeys(SCORES, math.nan)}
    if not run.config:
        return [shared]
    folder = RunFolder(run.path)
    try:
        config = flatten(parse_run(folder.stored_config()).shown())
        own = read_settings(run.path)
        size = max(map(len, own.values()), default=1)
        if run.complete:
            own |= {name: values.tolist() for name, values in read_scores(folder, size).items()}
    except InputError as error:
        warn(str(error))
        return [shared | {"status": "unreadable"}]
    shared |= {"task": run.task, "agent": run.config["agent"], "env": config["env.kind"]}
    shared |= folder.choices() | config
    return [shared | {key: values[row] for key, values in own.items()} for row in range(size)]


def results(folders: Folders) -> pd.DataFrame:
    return pd.DataFrame([point for run in _runs(folders) for point in _points(run)])


def _evaluations(run: Run) -> pd.DataFrame:
    """Indexed by the number of the setting. A fused job has the bins of its curves in place of evaluations."""
    if not (run.config and read_settings(run.path)):
        return pd.DataFrame(run.rows, index=[0] * len(run.rows))
    if not run.complete:
        return pd.DataFrame()
    arrays = read_curves(run.path, ["edges", "mean", "stderr"])
    settings, bins = arrays["mean"].shape
    columns = {"step": np.tile(arrays["edges"][1:], settings)}
    columns |= {f"{run.summary['metric']}_{name}": arrays[name].ravel() for name in ("mean", "stderr")}
    return pd.DataFrame(columns, index=np.arange(settings).repeat(bins))


def curves(folders: Folders) -> pd.DataFrame:
    points: list[dict[str, Any]] = []
    evaluations = []
    for run in _runs(folders):
        own = _points(run)
        if own[0]["status"] != "unreadable" and len(frame := _evaluations(run)):
            evaluations.append(frame.set_index(frame.index + len(points)))
            points += own
    if not points:
        return pd.DataFrame(columns=["step", "folder", "status", *SCORES])
    measured = pd.concat(evaluations).astype({"step": int})
    described = pd.DataFrame(points).drop(columns=measured.columns, errors="ignore")
    return measured.join(described).reset_index(drop=True)
