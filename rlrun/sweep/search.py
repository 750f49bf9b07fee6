"""Searches by Optuna, whose trials become jobs like any other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from omegaconf import DictConfig, open_dict
from pydantic import Field

from rlrun.config.run import RunConfig
from rlrun.config.schema import Count, Schema, parse
from rlrun.config.tree import differing_keys
from rlrun.core.errors import InputError, each_warning_once, first_of
from rlrun.core.secrets import public_values
from rlrun.core.yaml_files import write_yaml
from rlrun.registry import running
from rlrun.run.signals import StopRequest
from rlrun.sweep.axes import MAX_JOBS
from rlrun.sweep.checking import check_jobs
from rlrun.sweep.ending import conclude
from rlrun.sweep.folders import name_jobs
from rlrun.sweep.launch import Launcher, run_jobs
from rlrun.sweep.optuna_study import OptunaStudy
from rlrun.sweep.plan import Job, Plan
from rlrun.sweep.plan_file import write_plan
from rlrun.sweep.plugins import HydraLauncher
from rlrun.sweep.ranking import Standing, standings
from rlrun.sweep.search_space import samples_of, trial_at


class _Pace(Schema):
    n_trials: Annotated[Count, Field(le=MAX_JOBS)]
    n_jobs: Count


def _pace_of(options: DictConfig) -> _Pace:
    return parse(_Pace, {key: options[key] for key in _Pace.model_fields}, "hydra.sweeper.")


def _refuse_unlike_scores(samples: Sequence[RunConfig], sampler: str) -> None:
    """A sampler that learns from scores would seek the easiest task or measure, and not the best setting."""
    if sampler.endswith(("GridSampler", "RandomSampler")):
        return
    if key := first_of(differing_keys(*(config.task_values() for config in samples))):
        raise InputError(
            f"This search changes env.{key}, so its trials' scores cannot be compared. "
            f"Score them all on one task with eval.env.{key}=VALUE, or sweep that key with a grid."
        )
    if len({(config.eval.metric, config.objective) for config in samples}) > 1:
        raise InputError("This search changes eval.metric or objective, so its trials' scores cannot be compared.")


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
        options = master.hydra.sweeper
        _refuse_unlike_scores(samples, options.sampler._target_)
        if options.study_name and not options.storage and not plan.trials:
            raise InputError("hydra.sweeper.study_name names a study in hydra.sweeper.storage, which is not set.")
        if options.storage and not plan.trials and any(key.startswith("env_set") for key in plan.keys):
            raise InputError("hydra.sweeper.storage would get the values of env_set. Search without one of the two.")
        with open_dict(options):
            options.direction = directions.pop()
        if "seed" in options.sampler and options.sampler.seed is None:
            options.sampler.seed = samples[0].seed
        _pace_of(options)
        OptunaStudy(master, plan)

    @each_warning_once(after_checks=True)
    def run(self) -> int:
        """Gives the exit status. The caller holds the folder's lock."""
        plan = self.plan
        assert plan.trials is not None
        config = self.hydra.config_for(self.sweep, self.sample_config(plan))
        pace = _pace_of(config.hydra.sweeper)
        study = OptunaStudy(config, plan)
        study.connect("/".join(self.sweep.parts[-2:]), plan.working_folder)
        worst = -math.inf if config.hydra.sweeper.direction == "maximize" else math.inf
        count = max(pace.n_trials, len(plan.trials))
        complete: dict[int, Standing] = {}
        try:
            for first in range(0, count, pace.n_jobs):
                numbers = range(first, min(count, first + pace.n_jobs))
                asked = [study.ask(plan.trials[n].values if n < len(plan.trials) else None) for n in numbers]
                batch = [one for one in asked if one]
                groups = self._run_trials(first, [values for _, values in batch]) if batch else []
                if self.stop.signal or not batch:
                    break
                for number, ((trial, values), group) in enumerate(zip(batch, groups, strict=True), first):
                    standing = next(iter(standings(self.sweep, group)), None)
                    finished = standing.seeds if standing else 0
                    # A trial that diverged or failed, on any seed, is the worst there is, and the search goes on.
                    score = worst
                    if standing and finished == len(group):
                        complete[number] = standing
                        score = standing.mean
                    seeds = f", with {finished} of {len(group)} seeds finished" if len(group) > 1 else ""
                    print(f"trial {number}: {score:.4g} at {public_values(group[0].case.labels)}{seeds}", flush=True)
                    study.tell(number, trial, values, score)
        finally:
            self._write_best(complete)
            status = conclude(self.sweep, plan, [], self.stop)
        return status

    def _write_best(self, complete: dict[int, Standing]) -> None:
        """There is none unless some trial finished, and all that did can be compared."""
        assert self.plan.trials is not None
        if len({(standing.task, standing.score_name) for standing in complete.values()}) == 1:
            best = max(complete, key=lambda number: complete[number].merit)
            values = public_values(self.plan.trials[best].values)
            found = {"name": "optuna", "best_params": values, "best_value": complete[best].mean}
            write_yaml(self.sweep / "optimization_results.yaml", found)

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
