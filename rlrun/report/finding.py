"""Finding the runs under a folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.analysis.runs import TUNING, Run, setting_values
from rlrun.core.errors import InputError
from rlrun.core.files import read_json
from rlrun.core.lossless import identity
from rlrun.core.results import CONFIRMED, SWEEP_PLAN
from rlrun.report.tasks import Task, describe, titles
from rlrun.run.folder import RunFolder
from rlrun.run.logs import read_metrics
from rlrun.run.pauses import scores_at_pauses

Found = tuple[Run, Task | None]


def _under(flat: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {key: value for key, value in flat.items() if key.startswith(prefix)}


def _load(path: Path, name: str) -> Found:
    folder = RunFolder(path)
    if not folder.exists():
        return Run(path, name, "pending"), None
    try:
        summary, (config, task) = folder.summary(), describe(folder)
        note = summary.get("error") or " ".join(summary.get("notes", []))
        return Run(path, name, folder.status(summary), note, config, summary, read_metrics(folder.metrics)), task
    except InputError as error:
        return Run(path, name, "unreadable", str(error)), None


def runs_and_sweeps(path: Path) -> Iterator[Path]:
    if RunFolder(path).exists() or (path / SWEEP_PLAN).is_file():
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and not (child.is_symlink() and path.is_relative_to(child.resolve())):
                yield from runs_and_sweeps(child)


def jobs_of(plan: dict[str, Any]) -> list[str]:
    return plan.get("folders") or [f"jobs/{number}" for number in range(plan.get("jobs", 0))]


def _runs_of(sweep: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    """Each with its part in the sweep."""
    plan = read_json(sweep / SWEEP_PLAN)
    search = "compare" if plan.get("is_comparison") else "optuna" if plan.get("searched") else ""
    tuning = {"stage": TUNING if plan.get("confirm") else "", "search": search}
    yield from ((sweep / job, tuning) for job in jobs_of(plan))
    yield from ((run, tuning) for run in runs_and_sweeps(sweep / "reruns"))
    yield from ((sweep / job, {"stage": CONFIRMED}) for job in plan.get(CONFIRMED, []))


def _walk(path: Path, name: str) -> Iterator[Found]:
    for found in runs_and_sweeps(path):
        for folder, part in [(found, {})] if RunFolder(found).exists() else _runs_of(found):
            run, task = _load(folder, Path(name, folder.relative_to(path)).as_posix())
            run.stage = part.get("stage", "")
            run.search = part.get("search", "")
            run.pauses = {share: scores["final"] for share, scores in scores_at_pauses(folder).items()}
            yield run, task


def _place_unstarted(runs: dict[Path, Found]) -> None:
    """A seed that failed or waits before its start has recorded no code. It still counts against its setting."""

    def configured(run: Run) -> str:
        return identity(setting_values(run.config, ["code.*"]) | {"eval.env": _under(run.config, "eval.env")})

    started = {configured(run): (run, task) for run, task in runs.values() if "metric" in run.summary}
    for path, (run, _) in runs.items():
        if run.config and "metric" not in run.summary and configured(run) in started:
            fellow, task = started[configured(run)]
            run.config |= _under(fellow.config, "code.")
            runs[path] = run, task


def _source_setting(init_from: str) -> str:
    """What a run started from, whatever that run's seed. If it is gone, only its path is known."""
    path = Path(init_from)
    is_checkpoint = path.parent.name == "checkpoints"
    run, task = _load(path.parent.parent if is_checkpoint else path, "")
    if not (run.config and task):
        return init_from
    return identity([setting_values(run.config, []), task.identity, path.name if is_checkpoint else ""])


def _join_warm_starts(runs: list[Run]) -> None:
    """Seeds that each start from their own seed of one earlier setting are one setting too."""
    sources = {path: _source_setting(path) for path in {run.config["init_from"] for run in runs}}
    groups: dict[str, list[Run]] = {}
    for run in runs:
        setting = setting_values(run.config, []) | {"init_from": sources[run.config["init_from"]]}
        groups.setdefault(identity(setting), []).append(run)
    for group in groups.values():
        pairs = {(run.config["seed"], run.config["init_from"]) for run in group}
        seeds, paths = map(set, zip(*pairs, strict=True))
        if len(pairs) == len(seeds) == len(paths) > 1:
            for run in group:
                run.config["init_from"] = f"{min(paths)} and its fellow seeds"


def find_runs(paths: Sequence[Path]) -> list[Run]:
    """Each path is a run, a sweep, or a folder of those."""
    runs: dict[Path, Found] = {}
    names = [path.resolve().name for path in paths]
    for path, name in zip(paths, names, strict=True):
        found = list(_walk(path, name if names.count(name) == 1 else "/".join(path.resolve().parts[-2:])))
        if not found:
            raise InputError(f"{path} holds no run or sweep.")
        for run, task in found:
            runs.setdefault(run.path.resolve(), (run, task))
    _place_unstarted(runs)
    _join_warm_starts([run for run, _ in runs.values() if run.config.get("init_from")])
    named = titles(task for _, task in runs.values() if task)
    return [replace(run, task=named[task]) if task else run for run, task in runs.values()]
