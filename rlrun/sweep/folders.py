"""Where a sweep and its jobs go: `hydra.sweep.dir` and `hydra.sweep.subdir`."""

import os
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path, PurePosixPath

from rlrun.compose.overrides import in_words
from rlrun.compose.template import Template, override_dirname
from rlrun.config.tree import select
from rlrun.core.errors import InputError
from rlrun.sweep.plan import Job, Plan

USUAL_SUBDIR = "jobs/${hydra.job.num}"
_TAKEN = (
    *("inputs", "reruns", "confirmed", "record", "report"),
    *("report.html", "results.csv", "rerun.csv", "confirmed.csv", "sweep.json"),
)
_MAX_NAME_BYTES = 255


def names_its_jobs(template: Template) -> bool:
    return select(template.hydra, "sweep.subdir") not in (None, ".", USUAL_SUBDIR)


def sweep_folder(plan: Plan, jobs: Iterable[Job]) -> tuple[Path, bool]:
    """Also whether it is named by the clock, and so may be renumbered."""
    typed = [line for line in plan.arguments if not line.lstrip("+~").startswith("hydra")]
    found: dict[tuple[Path, bool], Job] = {}
    constant = set()
    for job in jobs:
        hydra = job.case.template.hydra
        if (pattern := hydra["sweep"]["dir"]) not in constant:
            point = plan.point(job, {"job.override_dirname": override_dirname(hydra, typed)})
            found.setdefault(point.folder("hydra.sweep.dir"), job)
        if not re.search(r"\$\{(?!now:)", pattern):
            constant.add(pattern)
        if len(found) > 1:
            places = " and ".join(f"{path} for {in_words(job.labels())}" for (path, _), job in found.items())
            raise InputError(
                f"A sweep has one folder, but hydra.sweep.dir gives {places}. "
                "Put what differs between jobs in hydra.sweep.subdir."
            )
    return next(iter(found))


def _subdir(plan: Plan, job: Job) -> str:
    if not names_its_jobs(job.case.template):
        return f"jobs/{job.number}"
    name = PurePosixPath(os.path.normpath(str(plan.point(job).at("hydra.sweep.subdir"))))
    longest = max((len(os.fsencode(part)) for part in name.parts), default=0)
    if not name.parts or name.parts[0] in (*_TAKEN, "..", "/") or longest > _MAX_NAME_BYTES:
        raise InputError(
            f"hydra.sweep.subdir gives {name} for {in_words(job.labels())}. It should be a new folder "
            f"inside the sweep's, with names of at most {_MAX_NAME_BYTES} bytes, "
            f"and not one of: {', '.join(_TAKEN)}."
        )
    return str(name)


def name_jobs(plan: Plan) -> None:
    """Fill in `plan.folders` for the jobs that have no name yet."""
    if not any(names_its_jobs(case.template) for case in plan.cases):
        return
    taken = set(plan.folders)
    parents = {str(parent) for name in taken for parent in PurePosixPath(name).parents}
    for job in list(plan.jobs())[len(plan.folders) :]:
        name = _subdir(plan, job)
        if plan.is_search and name in taken:
            # The pattern may round a trial's values, or name only some.
            name = next(again for number in count(2) if (again := f"{name}_{number}") not in taken)
        above = set(map(str, PurePosixPath(name).parents))
        if name in taken or name in parents or not taken.isdisjoint(above):
            raise InputError(
                f"hydra.sweep.subdir gives {name} for {in_words(job.labels())}, where another job writes too. "
                "Name every axis in it, or add ${hydra.job.num}."
            )
        taken.add(name)
        parents |= above
        plan.folders.append(name)
