"""What a sweep ends with: results.csv, the tables, and the command that reruns the best."""

import math
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rlrun.compose.interpolation import interpolations
from rlrun.compose.overrides import can_be_typed, value_text
from rlrun.config.tree import escaped
from rlrun.core.files import write_csv
from rlrun.core.results import SCORES
from rlrun.core.terminal import pasteable, plus_minus, print_table
from rlrun.run.scores import read_scores
from rlrun.sweep.plan import Job, Plan, folder_of
from rlrun.sweep.ranking import Standing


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
                    key: value
                    if isinstance(value, str) or (type(value) in (int, float) and value == value)
                    else value_text(value)
                    for key, value in job.labels(index).items()
                }
                traceback = f"{job.name}/{folder.traceback.name}" if status == "failed" else ""
                scores = {name: values[index] for name, values in columns.items()}
                yield labels | scores | {"folder": job.name, "traceback": traceback}

    write_csv(path, rows(), [*keys, "status", *SCORES, "folder", "traceback"])
    return counts


def _lone_command(plan: Plan, standing: Standing) -> str | None:
    """The overrides that give this setting alone, unless they might now mean something else."""
    job, sources = standing.job, plan.sources
    edits = job.case.edits_at(job.values(standing.index))
    read = interpolations([job.case.template.values, [edit.value for edit in edits]])
    if re.search(r"hydra[:.](job|sweep|overrides|mode)", read):
        return None
    if plan.inputs or sources.stored or plan.has_secrets or not all(can_be_typed(edit.value) for edit in edits):
        return None
    words = [*job.case.overrides, *(edit.line for edit in edits)]
    words += [f"{key}={value_text(escaped(value))}" for key, value in plan.changes.items()]
    words += [line for line in plan.arguments if line.lstrip("+").startswith(("hydra.searchpath", "hydra.job."))]
    if job.case.template.hydra.get("mode") or any(word.lstrip("+").startswith("experiment=") for word in words):
        words.append("hydra.mode=RUN")
    flags = f" --config-dir {pasteable(Path(sources.config_dir))}" if sources.config_dir else ""
    flags += f" --config-name {shlex.quote(sources.config_name)}" if sources.config_name else ""
    return f"rlrun{flags} {shlex.join(words)}"


def rerun_command(sweep: Path, plan: Plan, standing: Standing) -> str:
    job = standing.job
    chosen = [f"{key}={value_text(values[standing.index])}" for key, values in job.settings.items()]
    return _lone_command(plan, standing) or " ".join(["rlrun rerun", pasteable(sweep / job.name), *chosen])


def print_leaders(sweep: Path, plan: Plan, tables: dict[str, list[Standing]], note: str = "") -> None:
    for title, table in tables.items():
        keys = [key for key in plan.keys if any(key in standing.labels for standing in table)]
        print(f"\nBest settings on {title}{note}")
        header = [*keys, "mean ± stderr", "seeds"]
        if any(standing.planned_seeds > 1 for standing in table):
            header.append("each seed")
        print_table(header, [_row(standing, keys)[: len(header)] for standing in table])
        if any(standing.planned_seeds == 1 and math.isfinite(standing.stderr) for standing in table):
            print("With one seed, the standard error is over that seed's evaluation episodes, or its prediction runs.")
        if any(0 < standing.seeds < standing.planned_seeds for standing in table):
            print("A setting that lost seeds is ranked below all that did not. Its mean is that of the rest.")
        if table[0].seeds:
            print(f"Rerun the best: {rerun_command(sweep, plan, table[0])}")


def _row(standing: Standing, keys: list[str]) -> list[str]:
    labels = [_cell(standing.labels[key]) if key in standing.labels else "-" for key in keys]
    count = str(standing.seeds)
    if standing.seeds < standing.planned_seeds:
        count += f" of {standing.planned_seeds}"
    each_seed = ", ".join(plus_minus(score, None) for score in standing.scores)
    return [*labels, plus_minus(standing.mean, standing.stderr), count, each_seed]


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else value_text(value)
