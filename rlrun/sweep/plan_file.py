"""sweep.json."""

import json
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from rlrun.compose.overrides import read_assignments
from rlrun.compose.template import typed_values
from rlrun.core import lossless
from rlrun.core.errors import InputError
from rlrun.core.files import read_json, replacing
from rlrun.core.results import CONFIRMED, SWEEP_PLAN
from rlrun.migrations.plans import share_with_jobs, upgraded_plan
from rlrun.migrations.runs import GOES_ON
from rlrun.run.checkpoints import FORMAT, refuse_newer
from rlrun.run.folder import RunFolder
from rlrun.sweep.plan import Plan


def write_plan(sweep: Path, plan: Plan) -> None:
    confirming = [job.name for job in plan.confirming_jobs()]
    document = {"format": FORMAT, "jobs": plan.job_count, CONFIRMED: confirming, **asdict(plan)}
    with replacing(sweep / SWEEP_PLAN) as partial:
        partial.unlink(missing_ok=True)
        partial.touch(0o600 if plan.has_secrets else 0o666)
        partial.write_text(json.dumps(lossless.encode(document), indent=2, allow_nan=False) + "\n")


def _variables_in(arguments: list[str]) -> dict[str, str]:
    edits = [item.edit for item in read_assignments(arguments) if item.key.startswith("env_set")]
    return dict(typed_values(edits, Path()).get("env_set", {}))


def read_plan(sweep: Path, to_resume: bool = True) -> Plan:
    """To resume it, the caller holds the folder's lock."""
    document = lossless.decode(read_json(sweep / SWEEP_PLAN))
    try:
        version = document["format"]
        refuse_newer(sweep / SWEEP_PLAN, version)
        if version < FORMAT:
            document = upgraded_plan(sweep, document, _variables_in)
        if version < FORMAT and to_resume:
            print(f"An earlier rlrun began this sweep. What is left of it {GOES_ON}", flush=True)
        plan = TypeAdapter(Plan).validate_python(document)
    except (KeyError, TypeError, ValidationError) as error:
        raise InputError(f"{sweep / SWEEP_PLAN} is damaged ({error}).") from error
    if version == 1 or document.get("variables"):
        share_with_jobs(sweep, plan, RunFolder)
    return plan
