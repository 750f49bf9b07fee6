"""Finding runs, and working out which are seeds of one setting and what tells settings apart."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from rlrun.config.tree import flatten
from rlrun.core.errors import InputError
from rlrun.core.files import read_json
from rlrun.core.results import COMPLETE, task_name
from rlrun.core.types import Metrics
from rlrun.run.folder import SWEEP_PLAN, RunFolder
from rlrun.run.logs import read_metrics

# These change how a run is watched or stored, not what it learns or how that is scored.
_INCIDENTAL = (
    *("seed", "checkpoint.*", "log_every", "device", "threads", "import_path", "objective"),
    *("eval.every", "eval.seed", "eval.episodes", "eval.pace"),
)


@dataclass
class Run:
    folder: RunFolder
    name: str
    status: str
    note: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    """Flat, with the names of the agent and the env under `agent` and `env`."""
    summary: dict[str, Any] = field(default_factory=dict)
    rows: list[Metrics] = field(default_factory=list)
    label: str = ""

    @property
    def complete(self) -> bool:
        return self.status in COMPLETE

    @property
    def is_prediction(self) -> bool:
        return self.config.get("runs") is not None and self.config.get("agent.kind") != "custom"

    @property
    def is_rerun(self) -> bool:
        return self.folder.path.parent.name == "reruns"

    @property
    def task(self) -> str:
        return task_name(self.config["env"], self.config)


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


def group_seeds(runs: list[Run], also_ignore: Sequence[str]) -> dict[str, list[Run]]:
    """The runs of each setting, by a label that names only what differs. Each run gets its label."""
    groups: dict[str, list[Run]] = {}
    settings = {}
    for run in runs:
        ignored = (*_INCIDENTAL, *also_ignore)
        setting = {key: value for key, value in run.config.items() if not any(fnmatchcase(key, p) for p in ignored)}
        identity = json.dumps(setting, sort_keys=True)
        groups.setdefault(identity, []).append(run)
        settings[identity] = setting
    # Agents differ in many values by themselves, so a value is named only if it differs within an agent.
    differing: dict[str, list[str]] = {}
    for agent in {setting["agent"] for setting in settings.values()}:
        peers = [setting for setting in settings.values() if setting["agent"] == agent]
        keys = dict.fromkeys(key for peer in peers for key in peer)
        differing[agent] = [key for key in keys if any(peer.get(key) != peers[0].get(key) for peer in peers)]
    labelled = {}
    for identity, setting in settings.items():
        words = [f"{key.removeprefix('agent.')}={_short(setting.get(key))}" for key in differing[setting["agent"]]]
        label = " ".join([setting["agent"], *words] if len(differing) > 1 or not words else words)
        labelled[label] = groups[identity]
        for run in groups[identity]:
            run.label = label
    return labelled


def _short(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
