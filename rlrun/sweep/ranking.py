"""Ranking a sweep's settings. One that lost a seed comes after all that did not, whatever its survivors scored."""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, warn
from rlrun.core.lossless import identity
from rlrun.core.results import PRUNED
from rlrun.core.stats import mean_and_stderr
from rlrun.core.terminal import pasteable
from rlrun.core.types import Array
from rlrun.registry import family_of
from rlrun.report.tasks import Task, describe, titles
from rlrun.run.folder import RunFolder
from rlrun.run.pauses import scores_at_pauses
from rlrun.run.record import Record
from rlrun.run.scores import read_scores
from rlrun.sweep.plan import Job, Plan, folder_of

TABLE_ROWS = 20
_NAMING_AN_AGENT = ("agent", "agent.algorithm", "agent.rule")


@dataclass
class Standing:
    """One setting, over its seeds."""

    job: Job
    """One that finished, if any did."""
    index: int
    task: Task
    score_name: str
    """Only standings with the same task and score can be compared."""
    sign: int
    mean: float
    stderr: float
    """Over seeds. With one seed, it is over that seed's episodes or repetitions."""
    seeds: int
    """How many finished, with a score."""
    scores: list[float]
    """Each planned seed's, in order; NaN for one that was lost."""
    agent: str
    """Equal for the settings of one agent, rule or algorithm."""
    auc: float
    """It settles ties."""
    is_pruned: bool

    @property
    def contest(self) -> tuple[str, Task, str]:
        """Equal for settings that are alternatives to each other."""
        return self.agent, self.task, self.score_name

    @property
    def planned_seeds(self) -> int:
        return len(self.scores)

    @property
    def merit(self) -> tuple[float, float, float]:
        """Higher is better."""
        if not self.seeds:
            return 0.0, 0.0, 0.0
        return self.seeds / self.planned_seeds, self.sign * self.mean, self.sign * self.auc

    @property
    def labels(self) -> dict[str, Any]:
        zipped = any("seed" in keys for keys in self.job.case.zipped)
        return {key: value for key, value in self.job.labels(self.index).items() if key != "seed" or zipped}

    def repeats(self, other: "Standing") -> bool:
        """A stored search may have trained one setting many times."""
        return self.merit == other.merit and identity(self.labels) == identity(other.labels)


def standings(sweep: Path, group: list[Job], share: float | None = None) -> list[Standing]:
    """The settings of jobs that differ only in seed; none if no job got far enough to say what it measures.

    Seeds that ran with different code of the user's stand apart. With a `share`, they stand as they did at that pause.
    """
    started = [job for job in group if "metric" in folder_of(sweep, job).summary()]
    if not started:
        return []
    first = folder_of(sweep, started[0])
    config = first.config()
    if config.eval_mode == "off" and not config.runs:
        return []
    codes = {job.name: Record(sweep / job.name).identity(config) for job in started}
    by_code: dict[str, list[Job]] = {}
    for job in group:
        code = codes.get(job.name, codes[started[0].name])
        by_code.setdefault("/".join(dict.fromkeys(code.values())), []).append(job)
    found = []
    for name, jobs in by_code.items():
        sample = folder_of(sweep, next(job for job in jobs if job.name in codes))
        scores = [_scores(folder_of(sweep, job), job.size, share) for job in jobs]
        found += _standings(jobs, scores, sample, config, f", with code #{name}" if len(by_code) > 1 else "")
    return found


def _scores(folder: RunFolder, size: int, share: float | None) -> dict[str, Array]:
    """At a pause, they are what the run would end with if its score changed no more."""
    if share is None or (paused := scores_at_pauses(folder.path).get(share)) is None:
        return read_scores(folder, size)
    unknown = np.full(size, math.nan)
    auc = share * paused["auc"] + (1 - share) * paused["final"]
    scores = {"auc": auc, "auc_stderr": unknown, "final": paused["final"], "final_stderr": unknown}
    return {"status": np.full(size, "finished"), **scores}


def _standings(
    group: list[Job], scores: list[dict[str, Array]], started: RunFolder, config: RunConfig, note: str
) -> list[Standing]:
    summary = started.summary()
    objective = config.ranked_by
    values = np.column_stack([score[objective] for score in scores])
    counted = np.column_stack([score["status"] == "finished" for score in scores]) & np.isfinite(values)
    means, stderrs = mean_and_stderr(values)
    if len(group) == 1:
        stderrs = scores[0][f"{objective}_stderr"]
    for row in np.flatnonzero(~counted.all(axis=-1)):
        means[row], stderrs[row] = mean_and_stderr(values[row, counted[row]]) if counted[row].any() else [math.nan] * 2
    name = f"{objective} of {summary['metric']}" + (", least first" if config.eval.maximize is False else "")
    described, task = describe(started)
    shared = task, name + note, 1 if summary["maximize"] else -1
    swept = group[0].labels()
    agent = identity([*map(described.get, _NAMING_AN_AGENT), swept.get("label"), swept.get("experiment")])
    each_auc = np.column_stack([score["auc"] for score in scores])
    aucs = (each_auc.sum(axis=-1, where=counted & np.isfinite(each_auc)) / counted.sum(axis=-1).clip(1)).tolist()
    are_pruned = np.logical_or.reduce([score["status"] == PRUNED for score in scores]).tolist()
    each_seed = np.where(counted, values, math.nan).tolist()
    columns = zip(counted.argmax(-1).tolist(), means.tolist(), stderrs.tolist(), counted.sum(-1).tolist(), strict=True)
    return [
        Standing(group[first], row, *shared, mean, stderr, seeds, each_seed[row], agent, aucs[row], are_pruned[row])
        for row, (first, mean, stderr, seeds) in enumerate(columns)
    ]


def all_standings(sweep: Path, groups: Iterable[list[Job]]) -> Iterator[Standing]:
    return (standing for group in groups for standing in standings(sweep, group))


def worth_repeating(sweep: Path, standing: Standing) -> bool:
    config = folder_of(sweep, standing.job).config()
    if not (depends := family_of(config).depends_on_seed(config)):
        warn(
            "Recorded data gives the same score on every seed, so the best settings are not run again. "
            f"For a fresh score, use other data: rlrun eval {pasteable(sweep)} env.path=OTHER"
        )
    return depends


def best_point(sweep: Path, plan: Plan) -> Standing:
    tables = leaders(all_standings(sweep, plan.seed_groups()))
    if len(tables) > 1:
        raise InputError(
            f"{sweep} has several tasks, and so no one best point. Name a run: results.csv has their folders."
        )
    if not (best := [table[0] for table in tables.values() if table and table[0].seeds]):
        raise InputError(f"{sweep} has no point that finished with a score.")
    return best[0]


def leaders(ranked: Iterable[Standing]) -> dict[str, list[Standing]]:
    """The best few on each task, by title. A fused learner gives only its best."""
    tables: dict[tuple[Task, str], list[Standing]] = {}
    best_fused: dict[tuple[Task, str, int], Standing] = {}
    for standing in (standing for standing in ranked if not standing.is_pruned):
        table = tables.setdefault((standing.task, standing.score_name), [])
        if standing.job.settings:
            key = standing.task, standing.score_name, id(standing.job.case)
            if key not in best_fused or standing.merit > best_fused[key].merit:
                best_fused[key] = standing
        elif not any(standing.repeats(entry) for entry in table):
            table[:] = heapq.nlargest(TABLE_ROWS, [*table, standing], key=lambda entry: entry.merit)
    for (task, score_name, _), standing in best_fused.items():
        tables[task, score_name].append(standing)
    names = titles(task for task, _ in tables)
    return {
        f"{names[task]}: {score_name}": sorted(table, key=lambda entry: entry.merit, reverse=True)
        for (task, score_name), table in tables.items()
    }
