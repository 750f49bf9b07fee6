"""Searches by Hydra's Optuna sweeper, whose trials become jobs like any other.

A search is resumed by replaying it: its seeded sampler asks for the same trials, and those that
have finished answer from their folders.
"""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import ChoiceSweep, Glob, IntervalSweep, RangeSweep, Transformer
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig

from rlrun.compose.composer import Composer
from rlrun.compose.library import Library
from rlrun.compose.overrides import Assignment, can_be_typed, quoted, read_assignment, value_text
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, warn
from rlrun.core.lossless import identity
from rlrun.families.registry import running
from rlrun.run.signals import StopRequest
from rlrun.sweep.axes import axis_values
from rlrun.sweep.checking import check_jobs
from rlrun.sweep.ending import conclude
from rlrun.sweep.folders import name_jobs
from rlrun.sweep.launch import HydraLauncher, run_jobs, run_launched_job
from rlrun.sweep.plan import Plan, Trial
from rlrun.sweep.plan_file import write_plan
from rlrun.sweep.planning import draft_cases, listed_axes
from rlrun.sweep.ranking import standings
from rlrun.sweep.studies import Study


class _StoppedError(Exception):
    pass


def _is_interval(axis: Assignment) -> bool:
    return not axis.given and isinstance(axis.parsed.value(), IntervalSweep)


def _for_optuna(axis: Assignment, library: Library) -> dict[str, Any]:
    """The plugin passes choices on as text, so each is kept here by the text that will come back for it."""
    sweep: Any = None if axis.given else axis.parsed.value()
    if isinstance(sweep, IntervalSweep | RangeSweep):
        ends = [sweep.start, sweep.end] if isinstance(sweep, IntervalSweep) else axis_values(axis, library)
        return {"key": axis.key, "line": str(axis), "choices": {}, "tried": [ends[0], ends[-1]]}
    assert sweep is None or isinstance(sweep, ChoiceSweep | Glob)
    values = axis_values(axis, library)
    texts = [value_text(value) if can_be_typed(value) else quoted(repr(value)) for value in values]
    # Optuna would take 0 and false, or 1 and 1.0, for one choice, and cannot sort numbers among texts.
    numbers = [value for value in values if isinstance(value, int | float)]
    if numbers and (len(numbers) < len(values) or len(set(numbers)) < len(set(map(identity, numbers)))):
        texts = list(map(quoted, texts))
    # choice() takes no null, and a plain list needs two values.
    line = f"{axis.prefix}{axis.key}=" + (",".join(texts) if len(texts) > 1 else f"choice({texts[0]})")
    returned = Assignment("x", line.partition("=")[2]).parsed.sweep_iterator(Transformer.encode)
    return {
        "key": axis.key,
        "line": line,
        "choices": dict(zip(map(str, returned), values, strict=True)),
        "tried": values,
    }


def _trial(plan: Plan, values: dict[str, Any]) -> Trial:
    """Of the first case that has the trial's groups."""
    for number, case in enumerate(plan.cases):
        if all(values[key] == name for key, name in case.labels.items()):
            return Trial(number, values)
    raise InputError(f"The search asks for {values}, which is not among the choices that it began with.")


def _samples(plan: Plan) -> Plan:
    """Trials at each choice, and at the ends of each interval."""
    corner = {axis["key"]: axis["tried"][0] for axis in plan.searched}
    points = [corner | case.labels for case in plan.cases]
    points = [
        point | {axis["key"]: value}
        for point, case in zip(points, plan.cases, strict=True)
        for axis in plan.searched
        for value in ([point[axis["key"]]] if axis["key"] in case.labels else axis["tried"])
    ]
    distinct = {identity(point): point for point in points}
    return replace(plan, trials=[_trial(plan, point) for point in distinct.values()], folders=[])


def plan_search(composer: Composer, studies: list[Study], plan: Plan) -> Plan:
    """Fills in the search space, and gives a plan of trials to check it with."""
    if len(studies) > 1 and any(study.option("params") for study in studies):
        raise InputError("A search has one set of axes, so it cannot take several experiments that have their own.")
    axes = [item for item in studies[0].assignments if item.is_sweep]
    for key in studies[0].labels:
        names = tuple(dict.fromkeys(study.labels[key] for study in studies))
        axes.insert(0, Assignment(key, ",".join(map(value_text, names)), is_group=True, given=names))
    if not axes:
        raise InputError("Optuna has nothing to search. Add an axis, such as 'alpha=interval(0.001,0.1)'.")
    # Searched, seeds would yield a lucky one. Only a search that began so in format 1 goes on so.
    seeds = [axis for axis in axes if axis.key == "seed" and len(axes) > 1 and not _is_interval(axis)]
    seeds = [] if plan.is_search else seeds
    order = plan.keys or [axis.key for axis in axes]
    searched = sorted((axis for axis in axes if axis not in seeds), key=lambda axis: order.index(axis.key))
    plan.searched = [_for_optuna(axis, composer.library) for axis in searched]
    plan.keys, plan.trials = order, plan.trials or []
    for case, _ in draft_cases(composer, studies):
        plan.cases.append(replace(case, axes=listed_axes(composer, case, seeds)))
    return _samples(plan)


@dataclass
class Search:
    sweep: Path
    plan: Plan
    launcher: HydraLauncher
    stop: StopRequest

    @staticmethod
    def sample_config(plan: Plan) -> RunConfig:
        samples = _samples(plan)
        return samples.point(next(samples.jobs())).config()

    @staticmethod
    def settle_options(master: DictConfig, samples: Sequence[RunConfig]) -> None:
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
        options.direction, options.params = direction, None
        if "seed" in options.sampler and options.sampler.seed is None:
            options.sampler.seed = samples[0].seed

    def run(self) -> int:
        """Gives the exit status. The caller holds the folder's lock."""
        sweeper: Any = Plugins.instance().instantiate_sweeper(
            hydra_context=self.launcher.context,
            task_function=run_launched_job,
            config=self.launcher.config_for(self.sweep, self.sample_config(self.plan)),
        )
        sweeper.sweeper.launcher = self
        self._worst = -math.inf if "maximize" in str(self.launcher.config.hydra.sweeper.direction) else math.inf
        logging.getLogger("optuna").setLevel(logging.WARNING)
        with suppress(_StoppedError):
            sweeper.sweep([axis["line"] for axis in self.plan.searched])
        return conclude(self.sweep, self.plan, [], self.stop)

    def _values(self, lines: Sequence[str]) -> dict[str, Any]:
        choices = {axis["key"]: axis["choices"] for axis in self.plan.searched}
        values = {}
        for name, _, text in (line.partition("=") for line in lines):
            key = name.lstrip("+")
            values[key] = choices[key][text] if choices.get(key) else read_assignment(f"{key}={text}").value
        return values

    def launch(self, batch: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        """What the sweeper calls on a launcher."""
        sweep, plan = self.sweep, self.plan
        assert plan.trials is not None
        known = len(plan.trials)
        for number, values in enumerate(map(self._values, batch), initial_job_idx):
            if number == len(plan.trials):
                plan.trials.append(_trial(plan, values))
            elif identity(plan.trials[number].values) != identity(values):
                raise InputError(f"Trial {number} is now {values}, not what it was: this sampler cannot be replayed.")
        name_jobs(plan)
        groups = list(plan.seed_groups())
        for original in check_jobs(plan, (job for group in groups[known:] for job in group), sweep).inputs:
            plan.keep_input(sweep, original)
        write_plan(sweep, plan)
        groups = groups[initial_job_idx : initial_job_idx + len(batch)]
        run_jobs(
            sweep, plan, [job for group in groups for job in group], None if plan.local else self.launcher, self.stop
        )
        if self.stop.signal:
            raise _StoppedError
        results = []
        for number, group in enumerate(groups, initial_job_idx):
            standing = next(iter(standings(sweep, group)), None)
            finished = standing.seeds if standing else 0
            # A trial that diverged or failed, on any seed, is the worst there is, and the search goes on.
            score = standing.mean if standing and finished == len(group) else self._worst
            seeds = f", with {finished} of {len(group)} seeds finished" if len(group) > 1 else ""
            print(f"trial {number}: {score:.4g} at {group[0].case.labels}{seeds}", flush=True)
            results.append(JobReturn(status=JobStatus.COMPLETED, _return_value=score))
        return results
