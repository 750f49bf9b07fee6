"""Searches by Optuna, whose trials become jobs like any other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from omegaconf import DictConfig
from pydantic import Field

from rlrun.config.run import RunConfig
from rlrun.config.schema import Count, Fraction, Schema, parse
from rlrun.core.errors import InputError, RunError, warn
from rlrun.core.lossless import identity
from rlrun.core.yaml_files import write_yaml
from rlrun.families.registry import running
from rlrun.run.signals import StopRequest
from rlrun.sweep.axes import MAX_JOBS
from rlrun.sweep.checking import check_jobs
from rlrun.sweep.ending import conclude
from rlrun.sweep.folders import name_jobs
from rlrun.sweep.launch import Launcher, run_jobs
from rlrun.sweep.optuna_study import OptunaStudy
from rlrun.sweep.plan import Job, Plan, folder_of
from rlrun.sweep.plan_file import write_plan
from rlrun.sweep.plugins import HydraLauncher
from rlrun.sweep.ranking import standings
from rlrun.sweep.search_space import Axis, samples_of, trial_at


class _Pace(Schema):
    n_trials: Annotated[Count, Field(le=MAX_JOBS)]
    n_jobs: Count
    max_failure_rate: Fraction


def _pace_of(options: DictConfig) -> _Pace:
    return parse(_Pace, {key: options[key] for key in _Pace.model_fields}, "hydra.sweeper.")


@dataclass
class Search:
    sweep: Path
    plan: Plan
    hydra: HydraLauncher
    launcher: Launcher
    stop: StopRequest

    @staticmethod
    def sample_config(plan: Plan) -> RunConfig:
        samples = samples_of(plan)
        return samples.point(next(samples.jobs())).config()

    @staticmethod
    def settle_options(plan: Plan, master: DictConfig, samples: Sequence[RunConfig]) -> None:
        directions = set()
        for config in samples:
            with running(config) as family:
                if config.eval_mode == "off" and family.plays_episodes:
                    raise InputError("Optuna needs a score for each trial, but evaluation is off.")
                directions.add("maximize" if family.maximizes(config) else "minimize")
        if len(directions) > 1:
            raise InputError("Some of this search's scores are better high and some low, so they cannot be compared.")
        if len({identity(config.task_values()) for config in samples}) > 1:
            warn("This search changes the env that scores it, so it may find an easy task and not a good setting.")
        options, (direction,) = master.hydra.sweeper, directions
        for line in master.hydra.overrides.hydra:
            if line.startswith("hydra.sweeper.direction=") and not line.endswith(direction):
                raise InputError(f"{line} would seek the worst setting. Leave it out: it is {direction} here.")
        if options.direction not in (None, direction):
            warn(f"hydra.sweeper.direction={options.direction} would seek the worst setting. It is {direction} here.")
        options.direction = direction
        if "seed" in options.sampler and options.sampler.seed is None:
            options.sampler.seed = samples[0].seed
        if options.study_name and not options.storage:
            warn("hydra.sweeper.study_name names a study in hydra.sweeper.storage, which is not set.")
        _pace_of(options)
        OptunaStudy(master, list(map(Axis, plan.searched)))

    def run(self) -> int:
        """Gives the exit status. The caller holds the folder's lock."""
        plan, config = self.plan, self.hydra.config_for(self.sweep, self.sample_config(self.plan))
        assert plan.trials is not None
        study, pace = OptunaStudy(config, list(map(Axis, plan.searched))), _pace_of(config.hydra.sweeper)
        study.connect("/".join(self.sweep.parts[-2:]), plan.working_folder)
        sign, scores = 1 if config.hydra.sweeper.direction == "maximize" else -1, list[float]()
        count = max(pace.n_trials, len(plan.trials))
        try:
            for first in range(0, count, pace.n_jobs):
                numbers = range(first, min(count, first + pace.n_jobs))
                asked = [study.ask(plan.trials[n].values if n < len(plan.trials) else None) for n in numbers]
                batch = [one for one in asked if one]
                groups = self._run_trials(first, [values for _, values in batch]) if batch else []
                if self.stop.signal or not batch:
                    break
                for number, ((trial, values), group) in enumerate(zip(batch, groups, strict=True), first):
                    scores.append(self._score(number, group, -sign * math.inf))
                    study.tell(number, trial, values, scores[-1])
                failed = sum(
                    any(folder_of(self.sweep, job).summary().get("status") == "failed" for job in group)
                    for group in groups
                )
                if failed > pace.max_failure_rate * len(groups):
                    raise RunError(
                        f"{failed} of {len(groups)} trials failed, which is above hydra.sweeper.max_failure_rate."
                    )
        finally:
            if scores:
                best = max(range(len(scores)), key=lambda number: sign * scores[number])
                found = {"name": "optuna", "best_params": plan.trials[best].values, "best_value": scores[best]}
                write_yaml(self.sweep / "optimization_results.yaml", found)
            status = conclude(self.sweep, plan, [], self.stop)
        return status

    def _run_trials(self, first: int, batch: list[dict[str, Any]]) -> list[list[Job]]:
        sweep, plan = self.sweep, self.plan
        assert plan.trials is not None
        known = len(plan.trials)
        plan.trials += [trial_at(plan, values) for values in batch[max(0, known - first) :]]
        further = list(dict.fromkeys(key for values in batch for key in values if key not in plan.keys))
        plan.keys, plan.suggested = plan.keys + further, plan.suggested + further
        name_jobs(plan)
        groups = list(plan.seed_groups())
        for original in check_jobs(plan, (job for group in groups[known:] for job in group), sweep).inputs:
            plan.keep_input(sweep, original)
        write_plan(sweep, plan)
        groups = groups[first : first + len(batch)]
        run_jobs(sweep, plan, [job for group in groups for job in group], self.launcher, self.stop)
        return groups

    def _score(self, number: int, group: list[Job], worst: float) -> float:
        """A trial that diverged or failed, on any seed, is the worst there is, and the search goes on."""
        standing = next(iter(standings(self.sweep, group)), None)
        finished = standing.seeds if standing else 0
        score = standing.mean if standing and finished == len(group) else worst
        seeds = f", with {finished} of {len(group)} seeds finished" if len(group) > 1 else ""
        print(f"trial {number}: {score:.4g} at {group[0].case.labels}{seeds}", flush=True)
        return score
