"""Successive halving (Jamieson and Talwalkar 2016): all settings train a little, and only the better ones go on.

Each round waits for all its jobs, and its decisions follow from their stored scores alone. So a resumed sweep makes
the same ones again, under any launcher.
"""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

from rlrun.core.results import COMPLETE, PRUNED
from rlrun.run.signals import StopRequest
from rlrun.sweep.launch import Launcher, run_jobs
from rlrun.sweep.plan import Job, Plan, folder_of
from rlrun.sweep.ranking import standings

Place = tuple[int, int]
"""A group of seeds, and one of its fused settings."""


def survivors(count: int, shares: list[float], rounds: int) -> int:
    """How many of `count` settings are left after so many rounds. Each round costs about the same."""
    ends = [*shares, 1.0]
    return math.ceil(round(count * ends[0] / ends[rounds], 6))


def planned_share(count: int, shares: list[float]) -> float:
    """The budgets that `count` settings use up between them."""
    ends = [0.0, *shares, 1.0]
    return sum(survivors(count, shares, done) * (ends[done + 1] - ends[done]) for done in range(len(ends) - 1))


@dataclass
class Halving:
    sweep: Path
    plan: Plan
    groups: list[list[Job]]

    def __post_init__(self) -> None:
        self._alive = {number: set(range(group[0].size)) for number, group in enumerate(self.groups)}
        self._entered: dict[Hashable, int] = {}

    def _jobs_left(self) -> list[Job]:
        return [job for number in self._alive for job in self.groups[number]]

    def _best(self, rounds: int) -> set[Place]:
        """Those that tie with the last to go on do so too, since nothing speaks against them yet."""
        contests = defaultdict(list)
        for number, alive in self._alive.items():
            for standing in standings(self.sweep, self.groups[number], self.plan.halving[rounds - 1]):
                if standing.index in alive:
                    contests[standing.job.case.bracket, standing.contest].append((standing, number))
        best = set()
        for contest, entries in contests.items():
            count = survivors(self._entered.setdefault(contest, len(entries)), self.plan.halving, rounds)
            least = sorted((standing.merit for standing, _ in entries), reverse=True)[:count][-1]
            best |= {(number, one.index) for one, number in entries if one.seeds and one.merit >= least}
        return best

    def _keep_only(self, best: set[Place]) -> None:
        for number, alive in list(self._alive.items()):
            kept = {index for index in alive if (number, index) in best}
            for job in self.groups[number] if kept != alive else []:
                self._prune(job, kept)
            self._alive[number] = kept
            if not kept:
                del self._alive[number]

    def _prune(self, job: Job, kept: set[int]) -> None:
        folder = folder_of(self.sweep, job)
        status = folder.summary().get("status")
        if status in COMPLETE or (status in ("failed", None) and not kept):
            return
        if kept:
            folder.prune_settings([index for index in range(job.size) if index not in kept])
        else:
            folder.amend_summary({"status": PRUNED})

    def run(self, launcher: Launcher, stop: StopRequest) -> None:
        for rounds, share in enumerate([*self.plan.halving, None], 1):
            count = sum(map(len, self._alive.values()))
            print(f"Halving: {count:,} setting{'s' * (count != 1)} to {share or 1:.0%} of the budget.", flush=True)
            run_jobs(self.sweep, self.plan, self._jobs_left(), launcher, stop, share)
            if stop.signal or not share:
                return
            self._keep_only(self._best(rounds))


def run_settings(sweep: Path, plan: Plan, groups: list[list[Job]], launcher: Launcher, stop: StopRequest) -> None:
    """All the way, unless halving stops them."""
    if plan.halving:
        Halving(sweep, plan, groups).run(launcher, stop)
    else:
        run_jobs(sweep, plan, [job for group in groups for job in group], launcher, stop)
