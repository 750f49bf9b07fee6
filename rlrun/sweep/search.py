"""Searches by Optuna, whose trials become jobs like any other."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from rlrun.config.run import RunConfig
from rlrun.config.tree import differing_keys
from rlrun.core.errors import InputError, first_of
from rlrun.core.secrets import public_values
from rlrun.core.yaml_files import write_yaml
from rlrun.registry import running
from rlrun.run.signals import StopRequest
from rlrun.sweep.checking import check_jobs
from rlrun.sweep.folders import name_jobs
from rlrun.sweep.launch import Launcher, run_jobs
from rlrun.sweep.optuna_study import OptunaStudy
from rlrun.sweep.plan import Job, Plan
from rlrun.sweep.plan_file import write_plan
from rlrun.sweep.plugins import HydraLauncher
from rlrun.sweep.ranking import Standing, standings
from rlrun.sweep.results import conclude
from rlrun.sweep.search_space import samples_of, trial_at


def _maximizes(config: RunConfig) -> bool:
    with running(config) as family:
        if config.eval_mode == "off" and family.plays_episodes:
            raise InputError("Optuna needs a score for each trial, but evaluation is off.")
        return family.maximizes(config)


def check_search(plan: Plan, master: DictConfig, samples: Sequence[RunConfig]) -> None:
    for axis in plan.searched:
        if re.search(r"=tag\(.*\blog\b.*range\(", axis["line"]):
            raise InputError(f"{axis['line']}: tag(log,...) is for an interval, as in tag(log,int(interval(1,100))).")
    if len(set(map(_maximizes, samples))) > 1:
        raise InputError("Some of this search's scores are better high and some low, so they cannot be compared.")
    options = OptunaStudy(master, plan, samples[0].seed, maximize=True).options
    if options.study_name and not options.storage:
        raise InputError("hydra.sweeper.study_name names an Optuna study in hydra.sweeper.storage, which is not set.")
    if options.storage and any(key.startswith("env_set") for key in plan.keys):
        raise InputError("hydra.sweeper.storage would get the values of env_set. Search without one of the two.")
    # A sampler that learns from scores would seek the easiest task or measure, and not the best setting.
    if options.sampler["_target_"].endswith(("GridSampler", "RandomSampler")):
        return
    if key := first_of(differing_keys(*(config.task_values() for config in samples))):
        raise InputError(
            f"This search changes env.{key}, so its trials' scores cannot be compared. "
            f"Score them all on one task with eval.env.{key}=VALUE, or sweep that key with a grid."
        )
    if len({(config.eval.metric, config.objective) for config in samples}) > 1:
        raise InputError("This search changes eval.metric or objective, so its trials' scores cannot be compared.")


def _add_trials(sweep: Path, plan: Plan, first: int, batch: list[dict[str, Any]]) -> list[list[Job]]:
    """Gives the jobs of each. A resumed search has some of them already."""
    assert plan.trials is not None
    known = len(plan.trials)
    plan.trials += [trial_at(plan, values) for values in batch[max(0, known - first) :]]
    further = list(dict.fromkeys(key for values in batch for key in values if key not in plan.keys))
    plan.keys += further
    plan.suggested += further
    name_jobs(plan)
    groups = list(plan.seed_groups())
    for original in check_jobs(plan, (job for group in groups[known:] for job in group), sweep).inputs:
        plan.keep_input(sweep, original)
    write_plan(sweep, plan)
    return groups[first : first + len(batch)]


def _write_best(sweep: Path, complete: list[Standing]) -> None:
    """There is none unless some trial finished, and all that did can be compared."""
    if len({(standing.task, standing.score_name) for standing in complete}) == 1:
        best = max(complete, key=lambda standing: standing.merit)
        found = {"name": "optuna", "best_params": public_values(best.job.case.labels), "best_value": best.mean}
        write_yaml(sweep / "optimization_results.yaml", found)


def run_search(sweep: Path, plan: Plan, hydra: HydraLauncher, launcher: Launcher, stop: StopRequest) -> int:
    """Run what is left, and give the exit status. The caller holds the folder's lock."""
    samples = samples_of(plan)
    sample = samples.point(next(samples.jobs())).config()
    maximize = _maximizes(sample)
    study = OptunaStudy(hydra.config_for(sweep, sample), plan, sample.seed, maximize)
    write_plan(sweep, plan)
    study.connect("/".join(sweep.parts[-2:]))
    earlier = {number: trial.values for number, trial in enumerate(plan.trials or [])}
    count = max(study.options.n_trials, len(earlier))
    complete = []
    try:
        for first in range(0, count, study.options.n_jobs):
            numbers = range(first, min(count, first + study.options.n_jobs))
            batch = [asked for number in numbers if (asked := study.ask(earlier.get(number)))]
            if not batch:
                break
            groups = _add_trials(sweep, plan, first, [values for _, values in batch])
            run_jobs(sweep, plan, [job for group in groups for job in group], launcher, stop)
            if stop.signal:
                break
            for number, (trial, values), group in zip(numbers, batch, groups, strict=False):
                standing = next(iter(standings(sweep, group)), None)
                finished = standing.seeds if standing else 0
                # A trial that diverged or failed, on any seed, is the worst there is, and the search goes on.
                score = -math.inf if maximize else math.inf
                if standing and finished == len(group):
                    complete.append(standing)
                    score = standing.mean
                seeds = f", with {finished} of {len(group)} seeds finished" if len(group) > 1 else ""
                print(f"trial {number}: {score:.4g} at {public_values(group[0].case.labels)}{seeds}", flush=True)
                study.tell(number, trial, values, score)
    finally:
        _write_best(sweep, complete)
        status = conclude(sweep, plan, [], stop)
    return status
