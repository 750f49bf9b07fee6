"""Searches by Optuna, whose trials become jobs like any other."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from rlrun.config.run import RunConfig
from rlrun.config.tree import differing_keys
from rlrun.core.errors import InputError, first_of
from rlrun.core.lossless import identity
from rlrun.core.results import PRUNED
from rlrun.core.secrets import public_values
from rlrun.registry import running
from rlrun.run.signals import StopRequest
from rlrun.sweep.checking import check_jobs
from rlrun.sweep.confirming import confirm
from rlrun.sweep.folders import name_jobs
from rlrun.sweep.halving import run_settings
from rlrun.sweep.launch import Launcher
from rlrun.sweep.optuna_study import OptunaStudy, Outcome
from rlrun.sweep.plan import Job, Plan
from rlrun.sweep.plan_file import write_plan
from rlrun.sweep.plugins import HydraLauncher
from rlrun.sweep.ranking import standings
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
    known = len(plan.running_cases())
    earliest = {identity(trial.values): number for number, trial in reversed(list(enumerate(plan.trials)))}
    for values in batch[max(0, len(plan.trials) - first) :]:
        trial = replace(trial_at(plan, values), bracket=first)
        trial.repeats = earliest.get(identity(trial.values))
        earliest.setdefault(identity(trial.values), len(plan.trials))
        plan.trials.append(trial)
    further = list(dict.fromkeys(key for values in batch for key in values if key not in plan.keys))
    plan.keys += further
    plan.suggested += further
    name_jobs(plan)
    groups = list(plan.seed_groups())
    for original in check_jobs(plan, (job for group in groups[known:] for job in group), sweep).inputs:
        plan.keep_input(sweep, original)
    write_plan(sweep, plan)
    trained = [number for number, trial in enumerate(plan.trials) if trial.repeats is None]
    by_number = dict(zip(trained, groups, strict=True))
    return [by_number.get(n) or by_number[plan.trials[n].repeats or 0] for n in range(first, first + len(batch))]


def _outcome(sweep: Path, plan: Plan, group: list[Job], maximize: bool) -> tuple[Outcome, str]:
    """Also what there is to say of its seeds. A trial that diverged or failed, on any seed, is the worst there is."""
    worst = -math.inf if maximize else math.inf
    standing = next(iter(standings(sweep, group)), None)
    if standing and standing.is_pruned:
        pauses = [standings(sweep, group, share)[0] for share in plan.halving]
        return Outcome(None, [one.mean for one in pauses if one.seeds == len(group)] or [worst]), ""
    finished = standing.seeds if standing else 0
    seeds = f", with {finished} of {len(group)} seeds finished" if len(group) > 1 else ""
    return Outcome(standing.mean if standing and finished == len(group) else worst, []), seeds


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
    # Halving needs enough trials at once for one of them to reach the end.
    at_once = max(study.options.n_jobs, round(1 / plan.halving[0]) if plan.halving else 1)
    begun: set[int] = set()
    try:
        for first in range(0, count, at_once):
            numbers = range(first, min(count, first + at_once))
            batch = [asked for number in numbers if (asked := study.ask(earlier.get(number)))]
            if not batch:
                break
            groups = _add_trials(sweep, plan, first, [values for _, values in batch])
            if new := {group[0].number: group for group in groups if group[0].number not in begun}:
                run_settings(sweep, plan, list(new.values()), launcher, stop)
            if stop.signal:
                break
            for number, (trial, values), group in zip(numbers, batch, groups, strict=False):
                outcome, seeds = _outcome(sweep, plan, group, maximize)
                score = PRUNED if outcome.score is None else f"{outcome.score:.4g}"
                again = ", as before" if group[0].number in begun else ""
                print(f"trial {number}: {score} at {public_values(group[0].case.labels)}{seeds}{again}", flush=True)
                study.tell(number, trial, values, outcome)
                begun.add(group[0].number)
        confirm(sweep, plan, launcher, stop)
    finally:
        status = conclude(sweep, plan, [], stop)
    return status
