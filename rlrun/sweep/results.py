"""What a sweep ends with: results.csv, the ranking, and the command that reruns the best."""

import heapq
import math
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.compose.overrides import value_text
from rlrun.config.tree import flatten
from rlrun.core.files import write_csv
from rlrun.core.results import COMPLETE, SCORES, task_name
from rlrun.core.stats import mean_and_stderr
from rlrun.core.terminal import pasteable, plus_minus, print_table
from rlrun.core.types import Array
from rlrun.run.scores import read_scores
from rlrun.sweep.plan import Job, Plan, folder_of

TABLE_ROWS = 20


def write_results(path: Path, keys: list[str], jobs: Iterable[Job]) -> dict[str, int]:
    """A row for each point. Gives the number of points with each status."""
    counts: dict[str, int] = {}

    def rows() -> Iterator[dict[str, Any]]:
        for job in jobs:
            folder = folder_of(path.parent, job)
            columns = {name: values.tolist() for name, values in read_scores(folder, job.size).items()}
            for index, status in enumerate(columns["status"]):
                counts[status] = counts.get(status, 0) + 1
                labels = {
                    key: value if isinstance(value, str | float) or type(value) is int else value_text(value)
                    for key, value in job.labels(index).items()
                }
                traceback = f"{job.name}/{folder.traceback.name}" if status == "failed" else ""
                scores = {name: values[index] for name, values in columns.items()}
                yield labels | scores | {"folder": job.name, "traceback": traceback}

    write_csv(path, rows(), [*keys, "status", *SCORES, "folder", "traceback"])
    return counts


@dataclass
class Standing:
    """One setting, over its seeds."""

    job: Job
    index: int
    title: str
    """The task and the score: only standings with the same title can be compared."""
    merit: float
    """Higher is better."""
    mean: float
    stderr: float
    seeds: int
    planned_seeds: int

    @property
    def labels(self) -> dict[str, Any]:
        labels = self.job.labels(self.index)
        return {key: value for key, value in labels.items() if key != "seed"}


def standings(sweep: Path, group: list[Job], objective: str) -> list[Standing]:
    """The settings of jobs that differ only in seed. One that diverged on any seed is not ranked."""
    folders = [folder_of(sweep, job) for job in group]
    scores = [read_scores(folder, group[0].size) for folder in folders]
    done = [i for i, score in enumerate(scores) if np.isin(score["status"], COMPLETE).all()]
    if not done:
        return []

    def stacked(name: str) -> Array:
        return np.stack([scores[i][name] for i in done], axis=-1)

    summary = folders[done[0]].summary()
    means, stderrs = mean_and_stderr(stacked(objective))
    if len(group) == 1:
        stderrs = stacked(f"{objective}_stderr")[:, 0]
    case = group[0].case
    task = task_name(case.choices["env"], flatten(case.values) | group[0].point)
    title, sign = f"{task}: {objective} of {summary['metric']}", 1 if summary["maximize"] else -1
    ranked = (stacked("status") == "finished").all(axis=-1) & np.isfinite(means)
    return [
        Standing(group[done[0]], i, title, sign * means[i], means[i], stderrs[i], len(done), len(group))
        for i in np.flatnonzero(ranked).tolist()
    ]


def all_standings(sweep: Path, groups: Iterable[list[Job]]) -> Iterator[Standing]:
    objectives: dict[int, str] = {}
    for group in groups:
        case = id(group[0].case)
        objectives[case] = objectives.get(case) or group[0].config().ranked_by
        yield from standings(sweep, group, objectives[case])


def leaders(ranked: Iterable[Standing]) -> dict[str, list[Standing]]:
    """The best few under each title. A fused learner gives only its best."""
    tables: dict[str, list[Standing]] = {}
    best_fused: dict[tuple[str, int], Standing] = {}
    for standing in ranked:
        table = tables.setdefault(standing.title, [])
        if standing.job.settings:
            key = standing.title, id(standing.job.case)
            if standing.merit > (best_fused[key].merit if key in best_fused else -math.inf):
                best_fused[key] = standing
        else:
            table[:] = heapq.nlargest(TABLE_ROWS, [*table, standing], key=lambda entry: entry.merit)
    for (title, _), standing in best_fused.items():
        tables[title].append(standing)
    return {title: sorted(table, key=lambda entry: -entry.merit) for title, table in tables.items()}


def rerun_command(plan: Plan, standing: Standing) -> str:
    job = standing.job
    point = job.point | {key: values[standing.index] for key, values in job.settings.items()} | plan.changes
    words = [*job.case.overrides, *(f"{key}={value_text(value)}" for key, value in point.items())]
    if any(word.lstrip("+").startswith("experiment=") for word in words):
        words.append("hydra.mode=RUN")
    flags = f" --config-dir {pasteable(Path(plan.config_dir))}" if plan.config_dir else ""
    flags += f" --config-name {shlex.quote(plan.config_name)}" if plan.config_name != "config" else ""
    return f"rlrun{flags} {shlex.join(words)}"


def print_leaders(plan: Plan, tables: dict[str, list[Standing]], note: str = "") -> None:
    for title, table in tables.items():
        keys = [key for key in plan.keys if any(key in standing.labels for standing in table)]
        rows = [
            [
                *(_cell(standing.labels[key]) if key in standing.labels else "-" for key in keys),
                plus_minus(standing.mean, standing.stderr),
                f"{standing.seeds}"
                + (f" of {standing.planned_seeds}" if standing.seeds < standing.planned_seeds else ""),
            ]
            for standing in table
        ]
        print(f"\nBest settings on {title}{note}")
        print_table([*keys, "mean ± stderr", "seeds"], rows)
        print(f"Rerun the best: {rerun_command(plan, table[0])}")


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else value_text(value)
