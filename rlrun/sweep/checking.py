"""Checking a sweep's points before anything starts."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from rlrun.config.run import RunConfig
from rlrun.core.lossless import identity
from rlrun.registry import running
from rlrun.run.saved import starting_point
from rlrun.run.tracking import require_tracker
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
