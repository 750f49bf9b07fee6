"""Finding the runs under a folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rlrun.analysis.runs import Run
from rlrun.config.tree import flatten
from rlrun.core.errors import InputError
from rlrun.core.files import read_json
from rlrun.run.folder import SWEEP_PLAN, RunFolder
from rlrun.run.logs import read_metrics


def _load(path: Path, name: str) -> Run:
    folder = RunFolder(path)
    try:
        summary, config = folder.summary(), flatten(folder.stored_config())
        config |= {group: folder.choices().get(group, config.get(f"{group}.kind")) for group in ("agent", "env")}
        status = summary.get("status", "pending")
        note = summary.get("error") or ("Still running, or killed." if status == "running" else "")
        return Run(folder, name, status, note, config, summary, read_metrics(folder.metrics))
    except InputError as error:
        return Run(folder, name, "unreadable", str(error))


def _walk(path: Path, name: str) -> Iterator[Run]:
    if RunFolder(path).exists():
        yield _load(path, name)
    elif (path / SWEEP_PLAN).is_file():
        for job in (f"jobs/{number}" for number in range(read_json(path / SWEEP_PLAN).get("jobs", 0))):
            folder = RunFolder(path / job)
            yield (_load(folder.path, f"{name}/{job}") if folder.exists() else Run(folder, f"{name}/{job}", "pending"))
        yield from _walk(path / "reruns", f"{name}/reruns")
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and not (child.is_symlink() and path.is_relative_to(child.resolve())):
                yield from _walk(child, f"{name}/{child.name}")


def find_runs(paths: Sequence[Path]) -> list[Run]:
    """Each path is a run, a sweep, or a folder of those."""
    runs: dict[Path, Run] = {}
    names = [path.resolve().name for path in paths]
    for path, name in zip(paths, names, strict=True):
        found = list(_walk(path, name if names.count(name) == 1 else "/".join(path.resolve().parts[-2:])))
        if not found:
            raise InputError(f"{path} holds no run or sweep.")
        for run in found:
            runs.setdefault(run.folder.path.resolve(), run)
    return list(runs.values())
