"""Running each agent's best setting again on fresh seeds. The best of many noisy scores flatters its setting."""

from collections.abc import Hashable
from itertools import count
from pathlib import Path

from rlrun.run.signals import StopRequest
from rlrun.sweep.launch import Launcher, run_jobs
from rlrun.sweep.plan import Plan, Winner, folder_of
from rlrun.sweep.plan_file import write_plan
from rlrun.sweep.ranking import Standing, all_standings, worth_repeating

FIRST_FRESH_SEED = 1000


def _winners(sweep: Path, plan: Plan) -> list[Winner]:
    """Of equals, the first in the plan."""
    best: dict[Hashable, Standing] = {}
    for standing in all_standings(sweep, plan.seed_groups()):
        if standing.seeds and not standing.is_pruned:
            best[standing.contest] = max(best.get(standing.contest, standing), standing, key=lambda one: one.merit)
    return [
        Winner(standing.job.number, standing.index) for standing in best.values() if worth_repeating(sweep, standing)
    ]


def _fresh_seeds(sweep: Path, plan: Plan) -> list[int]:
    folders = (folder_of(sweep, job) for job in plan.jobs())
    used = {folder.stored_config()["seed"] for folder in folders if folder.exists()}
    blocks = (range(first, first + plan.confirm) for first in count(FIRST_FRESH_SEED, FIRST_FRESH_SEED))
    return list(next(filter(used.isdisjoint, blocks)))


def confirm(sweep: Path, plan: Plan, launcher: Launcher, stop: StopRequest) -> None:
    if stop.signal or not plan.confirm:
        return
    plan.winners = _winners(sweep, plan)
    plan.fresh_seeds = _fresh_seeds(sweep, plan)
    write_plan(sweep, plan)
    if plan.winners:
        print(f"Confirming: each agent's best setting on each task, on fresh seeds {plan.fresh_seeds}.", flush=True)
    run_jobs(sweep, plan, plan.confirming_jobs(), launcher, stop)
