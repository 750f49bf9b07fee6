"""Running the best settings again on fresh trajectories, since the least of many noisy scores is biased."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.core.seeding import derive_seed
from rlrun.sweep.plan import Job, Plan
from rlrun.sweep.ranking import Standing, all_standings, standings


def rerun_jobs(sweep: Path, plan: Plan) -> list[Job]:
    """For each fused learner, a job with its best setting for each value of `rerun_best`, best first."""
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
        first = ranked[0].job
        settings = {key: [entry.job.settings[key][entry.index] for entry in ranked] for key in first.settings}
        seed = plan.config(sweep, first)[0].seed
        point = first.point | {"seed": derive_seed(seed, "rerun")}
        name = f"reruns/{number}" + (f"_{plan.changes['steps']}" if "steps" in plan.changes else "")
        jobs.append(replace(first, name=name, point=point, settings=settings))
    return jobs


def rerun_standings(sweep: Path, jobs: Iterable[Job]) -> list[Standing]:
    """The fresh score of the setting that won at first. Choosing again here would bring the bias back."""
    return [entry for job in jobs for entry in standings(sweep, [job])[:1]]
