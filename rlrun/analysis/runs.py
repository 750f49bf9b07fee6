"""Runs as data: which are seeds of one setting and what tells settings apart."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from pathlib import Path
from typing import Any

from rlrun.config.tree import differing_keys
from rlrun.core import lossless
from rlrun.core.environment import MACHINE_VARIABLES
from rlrun.core.results import COMPLETE
from rlrun.core.types import Array, Metrics

# These change how a run is watched or stored, not what it learns or how that is scored.
_INCIDENTAL = (
    *("seed", "checkpoint.*", "log_every", "device", "threads", "import_path", "objective", "tracker"),
    *("eval.every", "eval.seed", "eval.episodes", "eval.pace", "eval.metric", "eval.maximize"),
    *("env.metrics", "env.record", "env.isolate", "eval.env", "eval.env.*"),
    *("env_set", *MACHINE_VARIABLES, "code.env", "env.action_mask", "env.observed_mask"),
)
TUNING = "tuning"
_OF_CODE = ("code.agent", "code.training", "agent.digest")


@dataclass
class Run:
    path: Path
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
    stage: str = ""
    """TUNING or CONFIRMED, in a sweep that confirms its winners."""
    search: str = ""
    """How its sweep chose settings, if not as a grid: `compare` or `optuna`."""
    pauses: dict[float, Array] = field(default_factory=dict)
    """Under halving: each setting's score, by the share of the budget at which it was judged."""

    @property
    def agent_name(self) -> str:
        """A user's rule goes by its function's name, as an algorithm does by its class's."""
        agent, rule = str(self.config["agent"]), re.split("[:.]", str(self.config.get("agent.rule")))[-1]
        if self.config.get("agent.kind") == "rule":
            return rule
        return f"{agent} with {rule}" if self.config.get("agent.digest") else agent

    @property
    def complete(self) -> bool:
        return self.status in COMPLETE

    @property
    def is_rerun(self) -> bool:
        return self.path.parent.name == "reruns"


def setting_values(config: dict[str, Any], also_ignore: Sequence[str]) -> dict[str, Any]:
    ignored = re.compile("|".join(map(translate, (*_INCIDENTAL, *also_ignore))))
    return {key: value for key, value in config.items() if not ignored.match(key)}


def keys_that_differ(configs: list[dict[str, Any]], also_ignore: Sequence[str]) -> list[str]:
    return differing_keys(*(setting_values(config, also_ignore) for config in configs))


def _telling_apart(setting: dict[str, Any], peers: list[dict[str, Any]], keys: list[str]) -> list[str]:
    """Versions of the user's code are numbered, and only where no value tells them apart."""
    plain = [key for key in keys if key not in _OF_CODE]
    words = [f"{key.removeprefix('agent.')}={short(setting.get(key))}" for key in plain]
    if plain == keys:
        return words
    alike = [peer for peer in peers if all(peer.get(key) == setting.get(key) for key in plain)]
    return [*words, f"(code version {alike.index(setting) + 1})"] if len(alike) > 1 else words


def group_seeds(runs: list[Run], also_ignore: Sequence[str]) -> dict[str, list[Run]]:
    """The runs of each setting, by a label: the user's own or the agent's name, and what else differs.

    Each run gets its label.
    """
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(lossless.identity(setting_values(run.config, also_ignore)), []).append(run)
    settings = [
        setting_values(group[0].config, also_ignore) | {"agent": group[0].agent_name} for group in groups.values()
    ]
    names = [setting.get("label") or setting["agent"] for setting in settings]
    # Agents differ in many values by themselves, so a value is named only if it differs within an agent.
    peers: dict[str, dict[str, list[dict[str, Any]]]] = {name: {} for name in names}
    for name, setting in zip(names, settings, strict=True):
        peers[name].setdefault(setting["agent"], []).append(setting)
    differing = {(name, agent): differing_keys(*own) for name in peers for agent, own in peers[name].items()}
    labelled = {}
    for name, setting, group in zip(names, settings, groups.values(), strict=True):
        words = _telling_apart(setting, peers[name][setting["agent"]], differing[name, setting["agent"]])
        if len(peers[name]) > 1:
            words.insert(0, setting["agent"])
        if len(peers) > 1 or setting.get("label") or not words:
            words.insert(0, name)
        label = " ".join(words)
        while label in labelled:
            label += "'"
        labelled[label] = group
        for run in group:
            run.label = label
    return labelled


def short(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.12g}" if isinstance(value, float) else json.dumps(value, default=repr)
