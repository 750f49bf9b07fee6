"""Running a grid's jobs, and then its best settings again."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.core.results import PRUNED
from rlrun.core.seeding import derive_seed
from rlrun.run.signals import StopRequest
from rlrun.sweep.confirming import confirm
from rlrun.sweep.halving import run_settings
from rlrun.sweep.launch import Launcher, is_complete, run_jobs
from rlrun.sweep.plan import Job, Plan, folder_of
from rlrun.sweep.plan_file import write_plan
from rlrun.sweep.ranking import Standing, all_standings, worth_repeating
from rlrun.sweep.results import conclude


def _rerun_jobs(sweep: Path, plan: Plan) -> list[Job]:
    """For each fused learner, a job with its best setting for each value of `rerun_best`, best first.

    They run on fresh trajectories, since the least of many noisy scores is biased.
    """
    winners: dict[tuple[int, str], dict[tuple[Any, ...], Standing]] = {}
    for standing in all_standings(sweep, plan.seed_groups()):
        job = standing.job
        if job.settings and job.case.rerun_best and standing.seeds:
            others = repr({key: value for key, value in job.point.items() if key != "seed"})
            best = winners.setdefault((id(job.case), others), {})
            level = tuple(job.settings[key][standing.index] for key in job.case.rerun_best if key in job.settings)
            if level not in best or standing.merit > best[level].merit:
                best[level] = standing
    jobs = []
    for number, best in enumerate(winners.values()):
        ranked = sorted(best.values(), key=lambda standing: standing.merit, reverse=True)
        if not worth_repeating(sweep, ranked[0]):
            continue
        first = ranked[0].job
        settings = {key: [entry.job.settings[key][entry.index] for entry in ranked] for key in first.settings}
        seed = plan.config(sweep, first)[0].seed
        point = first.point | {"seed": derive_seed(seed, "rerun")}
        name = f"reruns/{number}" + (f"_{plan.changes['steps']}" if "steps" in plan.changes else "")
        jobs.append(replace(first, name=name, point=point, settings=settings))
    return jobs


def _is_over(sweep: Path, job: Job, plan: Plan) -> bool:
    return is_complete(sweep, job, plan) or folder_of(sweep, job).summary().get("status") == PRUNED


def run_grid(sweep: Path, plan: Plan, launcher: Launcher, stop: StopRequest) -> int:
    """Run what is left, and give the exit status. The caller holds the folder's lock."""
    write_plan(sweep, plan)
    reruns = []
    try:
        run_settings(sweep, plan, list(plan.seed_groups()), launcher, stop)
        if any(case.rerun_best for case in plan.cases) and all(_is_over(sweep, job, plan) for job in plan.jobs()):
            reruns = _rerun_jobs(sweep, plan)
            run_jobs(sweep, plan, reruns, launcher, stop)
        confirm(sweep, plan, launcher, stop)
    finally:
        status = conclude(sweep, plan, reruns, stop)
    return status
