"""Stored runs as DataFrames. Nothing here imports a framework."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rlrun.analysis.runs import Run
from rlrun.config.tree import flatten
from rlrun.core import secrets
from rlrun.core.errors import InputError, warn
from rlrun.core.results import SCORES
from rlrun.registry import parse_run
from rlrun.report.finding import find_runs
from rlrun.run.scores import read_scores

Folders = Sequence[str | os.PathLike[str]]


def _runs(folders: Folders) -> list[Run]:
    """A study's reruns repeat its points on other seeds, so they come only when their own folder is named."""
    for folder in folders:
        if not isinstance(folder, str | os.PathLike):
            raise InputError(f"Each argument is one folder, not {folder!r:.80}.")
    secrets.forget()
    paths = [Path(folder).expanduser().absolute() for folder in folders or ["outputs"]]
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    return [run for run in find_runs(paths) if not run.is_rerun or {run.folder.path, run.folder.path.parent} & {*paths}]


def _points(run: Run) -> list[dict[str, Any]]:
    """A row for each of the run's settings."""
    shared: dict[str, Any] = {"folder": str(run.folder.path), "status": run.status, **dict.fromkeys(SCORES, math.nan)}
    try:
        if not run.config:
            return [shared]
        settings, config = run.folder.settings() or {}, flatten(parse_run(run.folder.stored_config()).shown())
        size = max(map(len, settings.values()), default=1)
        scores = {name: values.tolist() for name, values in read_scores(run.folder, size).items() if run.complete}
    except InputError as error:
        warn(str(error))
        return [shared | {"status": "unreadable"}]
    shared |= (
        {"task": run.task, "agent": run.config["agent"], "env": config["env.kind"]} | run.folder.choices() | config
    )
    return [shared | {key: values[row] for key, values in (scores | settings).items()} for row in range(size)]


def results(folders: Folders) -> pd.DataFrame:
    return pd.DataFrame([point for run in _runs(folders) for point in _points(run)])


def _evaluations(run: Run) -> Iterator[dict[str, Any]]:
    """Columns, for each of the run's settings. A fused job has the bins of its curves in place of evaluations."""
    if run.config and not run.folder.settings():
        names = dict.fromkeys(name for row in run.rows for name in row)
        yield {name: np.array([row.get(name, math.nan) for row in run.rows]) for name in names}
    elif run.complete:
        arrays, metric = run.folder.curves(["edges", "mean", "stderr"]), run.summary["metric"]
        for mean, stderr in zip(arrays["mean"], arrays["stderr"], strict=True):
            yield {"step": arrays["edges"][1:], f"{metric}_mean": mean, f"{metric}_stderr": stderr}


def curves(folders: Folders) -> pd.DataFrame:
    points, evaluations = list[dict[str, Any]](), list[dict[str, Any]]()
    for run in _runs(folders):
        own = _points(run)
        if own[0]["status"] != "unreadable":
            for point, columns in zip(own, _evaluations(run), strict=False):
                points += [point] if columns else []
                evaluations += [columns] if columns else []
    if not points:
        return pd.DataFrame(columns=["step", "folder", "status", *SCORES])
    lengths, names = (
        [len(one["step"]) for one in evaluations],
        dict.fromkeys(name for one in evaluations for name in one),
    )
    measured = {
        name: np.concatenate(
            [one.get(name, np.full(length, np.nan)) for one, length in zip(evaluations, lengths, strict=True)]
        )
        for name in names
    }
    described = pd.DataFrame(points).take(np.repeat(np.arange(len(points)), lengths)).reset_index(drop=True)
    described = described.drop(columns=[name for name in names if name in described])
    return pd.concat([pd.DataFrame(measured).astype({"step": int}), described], axis=1)
