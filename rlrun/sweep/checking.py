"""Checking a sweep's points before anything starts."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.lossless import identity
from rlrun.registry import running
from rlrun.run.saved import starting_point
from rlrun.run.tracking import require_tracker
from rlrun.sweep.confirming import FIRST_FRESH_SEED
from rlrun.sweep.plan import Job, Plan


@dataclass
class CheckedJobs:
    configs: list[RunConfig] = field(default_factory=list)
    """One for each setting, whatever its seeds."""
    inputs: dict[Path, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    """What there is to say of tuned values."""


def check_jobs(plan: Plan, jobs: Iterable[Job], sweep: Path | None = None) -> CheckedJobs:
    """Given the `sweep`'s folder, its copies of input files are read."""
    findings = CheckedJobs()
    seen = set()
    # An env that is told its run's folder may write there as soon as it is built.
    with tempfile.TemporaryDirectory() as scratch:
        for job in jobs:
            point = plan.point(job, {"sweep.dir": scratch, "sweep.subdir": "."})
            config = point.config(scratch)
            if (setting := identity(config.plain() | {"seed": 0})) in seen:
                continue
            seen.add(setting)
            sources = point.origin(config).sources
            config = config.with_files(plan.copies_of(sweep, sources) if sweep else sources)
            with running(config) as family:
                family.check(config)
            require_tracker(config)
            if config.init_from:
                starting_point(config)
            findings.configs.append(config)
            findings.inputs |= dict.fromkeys(sources.values())
            findings.notes |= dict.fromkeys(point.tuning_notes(config))
    return findings


def check_stages(plan: Plan, findings: CheckedJobs, sweep: Path | None = None) -> None:
    """Halving and confirming need scores, and a config that holds for a fresh seed."""
    for config in findings.configs if plan.halving or plan.confirm else []:
        if config.eval_mode == "off" and not config.runs:
            raise InputError("hydra.sweeper.halving and confirm need a score for each run, but evaluation is off.")
    if plan.confirm:
        job = next(plan.jobs())
        check_jobs(plan, [replace(job, point=job.point | {"seed": FIRST_FRESH_SEED})], sweep)
