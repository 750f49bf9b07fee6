"""The end of every sweep: its files, its tables, and its exit status."""

from pathlib import Path

from rlrun.core.caller import tell_caller
from rlrun.core.errors import warn
from rlrun.core.results import COMPLETE
from rlrun.core.terminal import pasteable
from rlrun.registry import FAMILIES, family_of_kind
from rlrun.report.finding import find_runs
from rlrun.run.record import changed_modules
from rlrun.run.signals import StopRequest
from rlrun.sweep.job_warnings import show_warnings
from rlrun.sweep.plan import Job, Plan, folder_of
from rlrun.sweep.ranking import all_standings, leaders
from rlrun.sweep.rerun import rerun_standings
from rlrun.sweep.results import print_leaders, write_results


def _draw_figures(sweep: Path, plan: Plan) -> None:
    agents = [case.template.values["agent"] for case in plan.cases]
    for family in FAMILIES.values():
        own = [agent for agent in agents if family_of_kind(agent.get("kind")) is family]
        if any(f"agent.{name}" in plan.keys for agent in own for name in family.fusable(agent)):
            runs = [run for run in find_runs([sweep]) if family_of_kind(run.config.get("agent.kind")) is family]
            family.draw_sweep(sweep, runs)


def conclude(sweep: Path, plan: Plan, reruns: list[Job], stop: StopRequest) -> int:
    counts = write_results(sweep / "results.csv", plan.keys, plan.jobs())
    statuses = set(counts)
    if reruns:
        statuses |= set(write_results(sweep / "rerun.csv", list(dict.fromkeys([*plan.keys, "seed"])), reruns))
        print_leaders(sweep, plan, leaders(rerun_standings(sweep, reruns)), ", rerun on fresh trajectories")
    if not stop.signal:
        rerun_cases = {id(job.case) for job in reruns}
        others = (group for group in plan.seed_groups() if id(group[0].case) not in rerun_cases)
        print_leaders(sweep, plan, leaders(all_standings(sweep, others)))
        _draw_figures(sweep, plan)
    folders = [folder_of(sweep, job) for job in plan.jobs()]
    show_warnings(sweep, [*plan.jobs(), *reruns])
    if changed := (changed_modules(folder.path for folder in folders)):
        warn(f"Your code changed during this sweep: {', '.join(changed)}. Each job's record/ has what it ran.")
    print(f"\nPoints: {', '.join(f'{count:,} {status}' for status, count in counts.items())}")
    print(f"Folder: {pasteable(sweep)}")
    tell_caller(folder=str(sweep.absolute()))
    if statuses <= set(COMPLETE) and not stop.signal:
        return 0
    summaries = (folder_of(sweep, job).summary() for job in [*plan.jobs(), *reruns])
    if stop.signal or any(one.get("status") not in COMPLETE and one.get("resumable", True) for one in summaries):
        print(f"Continue with: rlrun resume {pasteable(sweep)}")
    return stop.exit_status or 1
