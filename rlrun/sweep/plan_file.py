"""sweep.json, in every format."""

import json
import shlex
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rlrun.compose.interpolation import ResolverCache
from rlrun.compose.library import Sources
from rlrun.compose.overrides import GROUPS, Edit, read_assignments
from rlrun.compose.template import Template, typed_values
from rlrun.compose.tuning import Tuning
from rlrun.config.tree import flatten
from rlrun.core import lossless
from rlrun.core.errors import InputError
from rlrun.core.files import read_json, replacing
from rlrun.core.results import SWEEP_PLAN
from rlrun.migrations.configs import upgraded
from rlrun.run.folder import refuse_newer
from rlrun.sweep.plan import Case, Plan, Trial, folder_of

FORMAT = 3
_FILES_OF_FORMAT_1 = ("env.path", "env.map", "env.trajectory")


def write_plan(sweep: Path, plan: Plan) -> None:
    jobs = sum(case.job_count for case in plan.running_cases())
    document = {"format": FORMAT, "jobs": jobs, **asdict(plan), "outside": plan.outside.answers}
    with replacing(sweep / SWEEP_PLAN) as partial:
        partial.unlink(missing_ok=True)
        partial.touch(0o600 if plan.has_secrets else 0o666)
        partial.write_text(json.dumps(lossless.encode(document), indent=2, allow_nan=False) + "\n")


def _case(stored: dict[str, Any]) -> Case:
    template = stored["template"]
    tuning = Tuning(**template["tuning"] | {"untuned": upgraded(template["tuning"]["untuned"])})
    template = Template(**template | {"values": upgraded(template["values"]), "tuning": tuning})
    edits = [edit if isinstance(edit, str) else Edit(**edit) for edit in stored["edits"]]
    parts: dict[str, Any] = {"template": template, "edits": edits}
    return Case(**stored | parts)


def _plan(document: dict[str, Any]) -> Plan:
    trials = document["trials"]
    parts: dict[str, Any] = {
        "cases": [_case(case) for case in document["cases"]],
        "sources": Sources(**document["sources"]),
        "trials": None if trials is None else [Trial(**trial) for trial in trials],
        "outside": ResolverCache(document["outside"]),
    }
    return Plan(**document | parts)


def _case_of_format_1(stored: dict[str, Any], document: dict[str, Any]) -> Case:
    """Its values have the fixed overrides in them. In a search, each trial had a case of its own."""
    searched = [key for key in stored["labels"] if key not in GROUPS] if document["search"] else []
    labels = {key: value for key, value in stored["labels"].items() if key not in searched}
    overrides = [line for line in stored["overrides"] if line.partition("=")[0] not in searched]
    applying = [key for key in searched if any(line.startswith(f"{key}=") for line in stored["overrides"])]
    template = Template(upgraded(stored["values"]), stored["choices"])
    axes = stored["axes"], stored["fused"], stored["chunk"]
    return Case(labels, template, overrides, *axes, edits=[*applying], rerun_best=document["rerun_best"])


def _plan_of_format_1(sweep: Path, document: dict[str, Any]) -> Plan:
    name = document["config_name"]
    plan = Plan(
        document["keys"],
        [_case_of_format_1(case, document) for case in document["cases"]],
        document["arguments"],
        Sources(document["config_dir"], None if name == "config" else name),
        document["local"],
        changes=document["changes"],
        command=shlex.join(["rlrun", "-m", *document["arguments"]]),
    )
    edits = [item.edit for item in read_assignments(plan.arguments) if item.key.startswith("env_set")]
    variables = typed_values(edits, sweep).get("env_set", {})
    plan.variables = {str(name): str(value) for name, value in variables.items()}
    if document["search"]:
        plan.trials = [Trial(number, case["labels"]) for number, case in enumerate(document["cases"])]
    named = {key for case in plan.cases for key, value in flatten(case.template.values).items() if value}
    if not named.union(plan.keys).isdisjoint(_FILES_OF_FORMAT_1):
        _adopt_inputs(sweep, plan)
    return plan


def _adopt_inputs(sweep: Path, plan: Plan) -> None:
    """Format 1 copied a file as each job began. The first job's copy stands for it from now on."""
    for job in sorted(plan.jobs(), key=lambda job: not folder_of(sweep, job).exists()):
        folder = folder_of(sweep, job)
        with suppress(InputError, FileNotFoundError):
            copies = folder.config_from(folder.stored_config()).input_files() if folder.exists() else {}
            for key in _FILES_OF_FORMAT_1:
                if original := plan.point(job).at(key):
                    plan.keep_input(sweep, Path(original), Path(copies.get(key, original)))


def read_plan(sweep: Path) -> Plan:
    """The caller holds the folder's lock."""
    document = read_json(sweep / SWEEP_PLAN)
    refuse_newer(sweep / SWEEP_PLAN, document, FORMAT)
    try:
        version, _ = document.pop("format"), document.pop("jobs")
        return _plan_of_format_1(sweep, document) if version == 1 else _plan(lossless.decode(document))
    except (KeyError, TypeError) as error:
        raise InputError(f"{sweep / SWEEP_PLAN} is damaged ({error}).") from error
