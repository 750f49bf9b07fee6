"""Finding the runs under a folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.analysis.runs import Run
from rlrun.core.errors import InputError
from rlrun.core.files import read_json
from rlrun.core.results import SWEEP_PLAN
from rlrun.report.tasks import Task, describe, titles
from rlrun.run.folder import RunFolder
from rlrun.run.logs import read_metrics

Found = tuple[Run, Task | None]


def _load(path: Path, name: str) -> Found:
    folder = RunFolder(path)
    if not folder.exists():
        return Run(folder, name, "pending"), None
    try:
        summary, (config, task) = folder.summary(), describe(folder)
        note = summary.get("error") or " ".join(summary.get("notes", []))
        return Run(folder, name, folder.status(summary), note, config, summary, read_metrics(folder.metrics)), task
    except InputError as error:
        return Run(folder, name, "unreadable", str(error)), None


def runs_and_sweeps(path: Path) -> Iterator[Path]:
    if RunFolder(path).exists() or (path / SWEEP_PLAN).is_file():
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and not (child.is_symlink() and path.is_relative_to(child.resolve())):
                yield from runs_and_sweeps(child)


def jobs_of(plan: dict[str, Any]) -> list[str]:
    return plan.get("folders") or [f"jobs/{number}" for number in range(plan.get("jobs", 0))]


def _walk(path: Path, name: str) -> Iterator[Found]:
    for found in runs_and_sweeps(path):
        jobs = [] if RunFolder(found).exists() else [found / job for job in jobs_of(read_json(found / SWEEP_PLAN))]
        for run in [found] if RunFolder(found).exists() else [*jobs, *runs_and_sweeps(found / "reruns")]:
            yield _load(run, Path(name, run.relative_to(path)).as_posix())


def find_runs(paths: Sequence[Path]) -> list[Run]:
    """Each path is a run, a sweep, or a folder of those."""
    runs: dict[Path, Found] = {}
    names = [path.resolve().name for path in paths]
    for path, name in zip(paths, names, strict=True):
        found = list(_walk(path, name if names.count(name) == 1 else "/".join(path.resolve().parts[-2:])))
        if not found:
            raise InputError(f"{path} holds no run or sweep.")
        for run, task in found:
            runs.setdefault(run.folder.path.resolve(), (run, task))
    named = titles(task for _, task in runs.values() if task)
    return [replace(run, task=named[task]) if task else run for run, task in runs.values()]
