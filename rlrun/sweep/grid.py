"""Running a grid's jobs, and then the rerun of its best settings."""

from pathlib import Path

from rlrun.core.errors import each_warning_once
from rlrun.run.signals import StopRequest
from rlrun.sweep.ending import conclude
from rlrun.sweep.launch import Launcher, is_complete, run_jobs
from rlrun.sweep.plan import Plan
from rlrun.sweep.rerun import rerun_jobs


@each_warning_once(after_checks=True)
def run_grid(sweep: Path, plan: Plan, launcher: Launcher, stop: StopRequest) -> int:
    """Run what is left, and give the exit status. The caller holds the folder's lock."""
    reruns = []
    try:
        run_jobs(sweep, plan, plan.jobs(), launcher, stop)
        if any(case.rerun_best for case in plan.cases) and all(is_complete(sweep, job, plan) for job in plan.jobs()):
            reruns = rerun_jobs(sweep, plan)
            run_jobs(sweep, plan, reruns, launcher, stop)
    finally:
        status = conclude(sweep, plan, reruns, stop)
    return status
