"""Runs as data: which are seeds of one setting and what tells settings apart."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from rlrun.core.results import COMPLETE, task_name
from rlrun.core.types import Metrics

if TYPE_CHECKING:
    from rlrun.run.folder import RunFolder

# These change how a run is watched or stored, not what it learns or how that is scored.
_INCIDENTAL = (
    *("seed", "checkpoint.*", "log_every", "device", "threads", "import_path", "objective"),
    *("eval.every", "eval.seed", "eval.episodes", "eval.pace"),
)


@dataclass
class Run:
    folder: "RunFolder"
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
    def is_rerun(self) -> bool:
        return self.folder.path.parent.name == "reruns"

    @property
    def task(self) -> str:
        return task_name(self.config["env"], self.config)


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
