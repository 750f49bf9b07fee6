"""Runs as data: which are seeds of one setting and what tells settings apart."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from rlrun.config.tree import differing_keys
from rlrun.core import lossless
from rlrun.core.environment import MACHINE_VARIABLES
from rlrun.core.results import COMPLETE
from rlrun.core.types import Metrics

if TYPE_CHECKING:
    from rlrun.run.folder import RunFolder

# These change how a run is watched or stored, not what it learns or how that is scored.
_INCIDENTAL = (
    *("seed", "checkpoint.*", "log_every", "device", "threads", "import_path", "objective"),
    *("eval.every", "eval.seed", "eval.episodes", "eval.pace", "eval.metric", "eval.maximize"),
    *("env.metrics", "env.isolate", "eval.env", "eval.env.*"),
    *("env_set", *MACHINE_VARIABLES),
)


@dataclass
class Run:
    folder: "RunFolder"
    name: str
    status: str
    note: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    """Flat, with the agent's name under `agent`, and each input file named by its content."""
    summary: dict[str, Any] = field(default_factory=dict)
    rows: list[Metrics] = field(default_factory=list)
    label: str = ""
    task: str = ""
    """Its title. Scores are compared only within a task."""

    @property
    def complete(self) -> bool:
        return self.status in COMPLETE

    @property
    def is_rerun(self) -> bool:
        return self.folder.path.parent.name == "reruns"


def group_seeds(runs: list[Run], also_ignore: Sequence[str]) -> dict[str, list[Run]]:
    """The runs of each setting, by a label that names only what differs. Each run gets its label."""
    groups: dict[str, list[Run]] = {}
    settings = {}
    for run in runs:
        ignored = (*_INCIDENTAL, *also_ignore)
        setting = {key: value for key, value in run.config.items() if not any(fnmatchcase(key, p) for p in ignored)}
        identity = lossless.identity(setting)
        groups.setdefault(identity, []).append(run)
        settings[identity] = setting
    # Agents differ in many values by themselves, so a value is named only if it differs within an agent.
    differing: dict[str, list[str]] = {}
    for agent in {setting["agent"] for setting in settings.values()}:
        peers = [setting for setting in settings.values() if setting["agent"] == agent]
        differing[agent] = differing_keys(*peers)
    labelled = {}
    for identity, setting in settings.items():
        words = [f"{key.removeprefix('agent.')}={short(setting.get(key))}" for key in differing[setting["agent"]]]
        label = " ".join([setting["agent"], *words] if len(differing) > 1 or not words else words)
        while label in labelled:
            label += "'"
        labelled[label] = groups[identity]
        for run in groups[identity]:
            run.label = label
    return labelled


def short(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.12g}" if isinstance(value, float) else json.dumps(value, default=repr)
