"""A run's checkpoints, summary, record and config as formats 1 and 2 stored them, in today's form."""

import re
from typing import Any

from rlrun.config import variables
from rlrun.config.tree import at
from rlrun.core import lossless
from rlrun.core.secrets import public_command

Document = dict[str, Any]
GOES_ON = "goes on with today's arithmetic, so its numbers may differ from those that the earlier one would give."


def upgraded_checkpoint(document: Document, version: int, name: str) -> Document:
    if version >= 3:
        return document
    document = document | {"format": version, "is_best": "best" in name}
    if version == 1:
        clocks = document["clocks"]
        clocks["train_seconds"] = clocks["seconds"] - clocks["eval_seconds"] - clocks["save_seconds"]
        document["config"] = lossless.encode(document["config"])
    return document


def _with_public_command(document: Document) -> Document:
    if "command" not in document:
        return document
    return document | {"command": public_command(document["command"])}


def upgraded_summary(summary: Document) -> Document:
    if summary["format"] >= 3:
        return summary
    limits = {"steps": summary.get("steps"), "stop.target": None, "stop.seconds": None}
    return _with_public_command({"limits": limits} | summary)


def upgraded_record(index: Document) -> Document:
    return index if "config_files" in index else _with_public_command(index) | {"config_files": []}


def with_variables_listed(config: Document, overrides: list[str]) -> Document:
    """Only a run's overrides told which of its values came from variables."""
    found = []
    for line in overrides:
        key, _, text = line.lstrip("+").partition("=")
        if names := re.findall(r"\$\{oc\.env:\s*(\w+)", text):
            route = key.split(".")
            whole = str(at(config, route))
            found.append(variables.Secret(route=route, text=text.strip("'\""), variables=dict.fromkeys(names, whole)))
    return config | {variables.KEY: [secret.plain() for secret in variables.worth_hiding(config, found)]}


def with_variables_of_run(config: Document, own: Document) -> Document:
    """A checkpoint's config held every value, but did not say what only its run's `own` config knows."""
    env_set = config.get("env_set") or own.get("env_set", {})
    return config | {"env_set": env_set, variables.KEY: own.get(variables.KEY, [])}
