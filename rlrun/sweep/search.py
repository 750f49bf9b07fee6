"""Searches by Hydra's Optuna sweeper, whose trials become jobs like any other.

A search is resumed by replaying it: its seeded sampler asks for the same trials, and those that
have finished answer from their folders.
"""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import IntervalSweep
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig

from rlrun.compose.composer import Composer
from rlrun.compose.overrides import Assignment, read_assignments, value_text
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.families.registry import family_of, running
from rlrun.run.signals import StopRequest
from rlrun.sweep.ending import conclude
from rlrun.sweep.launch import HydraLauncher, run_jobs, run_launched_job
from rlrun.sweep.plan import Case, Plan
from rlrun.sweep.planning import axis_values, plan_cases
from rlrun.sweep.results import standings


class _StoppedError(Exception):
    pass


def is_search(config: DictConfig) -> bool:
    return "optuna" in str(config.hydra.sweeper.get("_target_"))


def _extremes(axis: Assignment, composer: Composer) -> list[Any]:
    sweep = axis.parsed.value()
    return [sweep.start, sweep.end] if isinstance(sweep, IntervalSweep) else axis_values(axis, composer)


class Search:
    def __init__(self, context: HydraContext, config: DictConfig, assignments: list[Assignment]) -> None:
        """Checks the search space, at each choice and at the ends of each interval."""
        self._context, self._config = context, config
        self._composer = Composer(context.config_loader, config.hydra.job.config_name)
        self.axes = [item for item in assignments if item.parsed.is_sweep_override()]
        self._fixed = [item for item in assignments if item not in self.axes]
        if not self.axes:
            raise InputError("Optuna has nothing to search. Add an axis, such as 'alpha=interval(0.001,0.1)'.")
        extremes = {axis.key: _extremes(axis, self._composer) for axis in self.axes}
        corner = {key: values[0] for key, values in extremes.items()}
        for key, values in extremes.items():
            listed = Assignment(
                key, ",".join(map(value_text, values if len(values) <= 20 else values[:: len(values) - 1]))
            )
            cases = self._cases({name: value for name, value in corner.items() if name != key}, listed)
        sample = next(Plan([], cases, [], None, "", True).jobs()).config()
        self._settle_options(sample)

    def _cases(self, trial: dict[str, Any], *axes: Assignment) -> list[Case]:
        chosen = [Assignment(key, value_text(value)) for key, value in trial.items()]
        searches_groups = any(axis.is_group for axis in self.axes)
        optional = {item.key for item in self.axes + self._fixed} if searches_groups else set()
        return plan_cases(self._composer, [*self._fixed, *chosen, *axes], {}, optional)

    def _settle_options(self, sample: RunConfig) -> None:
        if sample.eval_mode == "off" and family_of(sample).plays_episodes:
            raise InputError("Optuna needs a score for each trial, but evaluation is off.")
        options = self._config.hydra.sweeper
        self._maximize = running(sample).maximizes(sample)
        direction = "maximize" if self._maximize else "minimize"
        for line in self._config.hydra.overrides.hydra:
            if line.startswith("hydra.sweeper.direction=") and not line.endswith(direction):
                raise InputError(f"{line} would seek the worst setting. Leave it out: it is {direction} here.")
        options.direction, options.params = direction, None
        if "seed" in options.sampler and options.sampler.seed is None:
            options.sampler.seed = sample.seed

    def run(self, sweep: Path, plan: Plan, stop: StopRequest) -> int:
        """Gives the exit status. The caller holds the folder's lock."""
        self._sweep, self._plan, self._stop = sweep, plan, stop
        self._config.hydra.sweep.dir = str(sweep)
        sweeper: Any = Plugins.instance().instantiate_sweeper(
            hydra_context=self._context, task_function=run_launched_job, config=self._config
        )
        sweeper.sweeper.launcher = self
        logging.getLogger("optuna").setLevel(logging.WARNING)
        with suppress(_StoppedError):
            sweeper.sweep([str(axis) for axis in self.axes])
        return conclude(sweep, plan, [], stop)

    def launch(self, batch: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        """What the sweeper calls on a launcher."""
        plan = self._plan
        for number, lines in enumerate(batch, initial_job_idx):
            trial = {item.key: item.parsed.value() for item in read_assignments(lines)}
            if number == len(plan.cases):
                plan.cases.append(replace(self._cases(trial)[0], labels=trial))
            elif plan.cases[number].labels != trial:
                raise InputError(f"Trial {number} is now {trial}, not what it was: this sampler cannot be replayed.")
        plan.write(self._sweep)
        jobs = list(plan.jobs())[initial_job_idx : initial_job_idx + len(batch)]
        launcher = None if plan.local else HydraLauncher(self._context, self._config)
        run_jobs(self._sweep, plan, jobs, launcher, self._stop)
        if self._stop.signal:
            raise _StoppedError
        results = []
        for job in jobs:
            ranked = standings(self._sweep, [job], job.config().ranked_by)
            # A trial that diverged or failed is the worst there is, and the search goes on.
            score = float(ranked[0].mean) if ranked else -math.inf if self._maximize else math.inf
            print(f"trial {job.name.rpartition('/')[2]}: {score:.4g} at {job.case.labels}", flush=True)
            results.append(JobReturn(status=JobStatus.COMPLETED, _return_value=score))
        return results
