"""The end of every sweep: its files, its tables, and its exit status."""

from pathlib import Path

from rlrun.core.results import COMPLETE
from rlrun.core.terminal import pasteable
from rlrun.run.signals import StopRequest
from rlrun.sweep.plan import Job, Plan
from rlrun.sweep.rerun import rerun_standings
from rlrun.sweep.results import all_standings, leaders, print_leaders, write_results


def conclude(sweep: Path, plan: Plan, reruns: list[Job], stop: StopRequest) -> int:
    counts = write_results(sweep / "results.csv", plan.keys, plan.jobs())
    statuses = set(counts)
    if reruns:
        statuses |= set(write_results(sweep / "rerun.csv", list(dict.fromkeys([*plan.keys, "seed"])), reruns))
        print_leaders(plan, leaders(rerun_standings(sweep, reruns)), ", rerun on fresh trajectories")
    elif not stop.signal:
        print_leaders(plan, leaders(all_standings(sweep, plan.seed_groups())))
    if not stop.signal and "agent.alpha" in plan.keys:
        from rlrun.report.sweep_figures import draw_sweep_figures

        draw_sweep_figures(sweep)
    print(f"\nPoints: {', '.join(f'{count:,} {status}' for status, count in counts.items())}")
    print(f"Folder: {pasteable(sweep)}")
    if statuses <= set(COMPLETE) and not stop.signal:
        return 0
    print(f"Continue with: rlrun resume {pasteable(sweep)}")
    return stop.exit_status or 1
