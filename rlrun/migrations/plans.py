"""A sweep's plan as formats 1 and 2 stored it, in today's form."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlrun.config.tree import escaped
from rlrun.core.errors import InputError
from rlrun.migrations.configs import upgraded

Document = dict[str, Any]
_GROUPS = ("agent", "env", "buffer", "experiment", "family", "tuned/env", "tuned/pair")
_FILE_KEYS = ("env.path", "env.map", "env.trajectory")


def _case_of_format_1(case: Document, plan: Document) -> Document:
    """Its values have the fixed overrides in them. In a search, each trial had a case of its own."""
    searched = [key for key in case["labels"] if plan["search"] and key not in _GROUPS]
    keys = [line.partition("=")[0] for line in case["overrides"]]
    return case | {
        "labels": {key: value for key, value in case["labels"].items() if key not in searched},
        "template": {"values": case["values"], "choices": case["choices"], "tuning": {"untuned": {}}},
        "overrides": [line for key, line in zip(keys, case["overrides"], strict=True) if key not in searched],
        "edits": [key for key in searched if key in keys],
        "rerun_best": plan["rerun_best"],
    }


def _from_format_1(plan: Document, variables_in: Callable[[list[str]], dict[str, str]]) -> Document:
    name = plan["config_name"]
    trials = [{"case": number, "values": case["labels"]} for number, case in enumerate(plan["cases"])]
    return plan | {
        "cases": [_case_of_format_1(case, plan) for case in plan["cases"]],
        "sources": {"config_dir": plan["config_dir"], "config_name": None if name == "config" else name},
        "trials": trials if plan["search"] else None,
        "variables": variables_in(plan["arguments"]),
        "command": shlex.join(["rlrun", "-m", *plan["arguments"]]),
    }


def _without_motpe(line: str) -> str:
    """Optuna has merged that sampler into TPE."""
    return line.replace("sampler=motpe", "sampler=tpe").replace("n_ehvi_candidates", "n_ei_candidates")


def upgraded_plan(sweep: Path, plan: Document, variables_in: Callable[[list[str]], dict[str, str]]) -> Document:
    """`variables_in` gives the `env_set` of some overrides, which is all that format 1 kept of it."""
    if plan["format"] == 1:
        plan = _from_format_1(plan, variables_in)
    for template in (case["template"] for case in plan["cases"]):
        template["values"] = upgraded(template["values"], sweep)
        template["tuning"]["untuned"] = upgraded(template["tuning"]["untuned"])
        if plan.get("variables"):
            template["values"]["env_set"] = escaped(plan["variables"])
    return plan | {"arguments": list(map(_without_motpe, plan["arguments"]))}


def share_with_jobs(sweep: Path, plan: Any, folder_at: Callable[[Path], Any]) -> None:
    """Format 1 kept variables only in the plan, and input files only in each job that had begun. Give both to both."""
    from rlrun.migrations.linear_1 import upgrade_inputs

    for job in sorted(plan.jobs(), key=lambda job: not folder_at(sweep / job.name).exists()):
        folder = folder_at(sweep / job.name)
        point = plan.point(job)
        with suppress(InputError, FileNotFoundError):
            if folder.exists() and (variables := point.at("env_set")):
                folder.change_config({"env_set": variables})
            copies = folder.config().input_files() if folder.exists() else {}
            for key in _FILE_KEYS:
                if original := point.at(key):
                    plan.keep_input(sweep, Path(original), Path(copies.get(key, original)))
    upgrade_inputs(sweep)
