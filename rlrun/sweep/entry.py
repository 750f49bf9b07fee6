"""Starting a sweep from its overrides, and resuming one from its folder. Both give the exit status."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import DictConfig

from rlrun.compose.composer import Composer
from rlrun.compose.overrides import Assignment, as_edits, read_assignments
from rlrun.compose.settings import refuse_unused_settings
from rlrun.compose.template import resumed_values
from rlrun.config.tree import differing_keys, overlap
from rlrun.core.environment import variables_set
from rlrun.core.errors import InputError, first_of
from rlrun.core.results import COMPLETE
from rlrun.run.changes import ON_RESUME, refuse_changes, refuse_new_evaluation
from rlrun.run.claiming import has_writer, new_folder, refuse_overwrite, sole_writer
from rlrun.run.repair import repair_finished, repair_summary
from rlrun.run.signals import StopRequest
from rlrun.run.stopping import trains_further
from rlrun.run.training import amend_finished
from rlrun.sweep.checking import CheckedJobs, check_jobs
from rlrun.sweep.folders import name_jobs, sweep_folder
from rlrun.sweep.grid import run_grid
from rlrun.sweep.plan import Plan, folder_of
from rlrun.sweep.plan_file import read_plan, write_plan
from rlrun.sweep.planning import grid_cases
from rlrun.sweep.plugins import HydraLauncher, is_local
from rlrun.sweep.search import Search
from rlrun.sweep.search_space import plan_search
from rlrun.sweep.studies import Study, is_search, read_studies
from rlrun.sweep.supervisor import LocalLauncher


def _plan_grid(composer: Composer, studies: list[Study], plan: Plan) -> None:
    sweeper = studies[0].master.hydra.runtime.choices["hydra/sweeper"]
    if sweeper not in ("fusing", "basic"):
        raise InputError(f"hydra/sweeper={sweeper} is not supported. Valid: fusing, optuna.")
    plan.cases = grid_cases(composer, studies, plan.outside)
    swept = {key for case in plan.cases for key in case.labels | case.axes | case.fused}
    named = [*studies[0].labels, *(item.key for study in studies for item in study.assignments)]
    plan.keys = [key for key in dict.fromkeys(named) if key in swept]


def _run(sweep: Path, plan: Plan, composer: Composer, master: DictConfig, stop: StopRequest) -> int:
    write_plan(sweep, plan)
    hydra = HydraLauncher(composer.library.context(master), master)
    with closing(LocalLauncher(sweep)) as local:
        launcher = local if plan.local else hydra
        if plan.is_search:
            return Search(sweep, plan, hydra, launcher, stop).run()
        return run_grid(sweep, plan, launcher, stop)


class Checked(NamedTuple):
    plan: Plan
    master: DictConfig
    findings: CheckedJobs
    folder: Path
    unique: bool


def check_sweep(composer: Composer, typed: list[Assignment]) -> Checked:
    studies = read_studies(composer, typed)
    master = studies[0].master
    plan = Plan([], [], [str(item) for item in typed], composer.library.sources, is_local(master))
    if is_search(master):
        samples = plan_search(composer, studies, plan)
    else:
        _plan_grid(composer, studies, plan)
        samples = plan
    for case in plan.cases:
        refuse_unused_settings(case.template.hydra, typed, "sweep")
    findings = check_jobs(samples, samples.jobs())
    path, unique = sweep_folder(plan, samples.jobs())
    name_jobs(samples)
    if plan.is_search:
        Search.settle_options(plan, master, findings.configs)
    return Checked(plan, master, findings, path, unique)


def start_sweep(composer: Composer, typed: list[Assignment]) -> int:
    plan, master, findings, path, unique = check_sweep(composer, typed)
    if not unique:
        refuse_overwrite(path)
    sweep = new_folder(path, unique)
    with sole_writer(sweep), StopRequest() as stop:
        refuse_overwrite(sweep)
        for original in findings.inputs:
            plan.keep_input(sweep, original)
        for note in findings.notes:
            print(note, flush=True)
        return _run(sweep, plan, composer, master, stop)


def _accept_changes(sweep: Path, plan: Plan, assignments: list[Assignment]) -> None:
    edits = as_edits(assignments, "resume")
    for key in (leaf for edit in edits for leaf in edit.leaves):
        if plan.is_search or any(overlap(key, swept) for swept in plan.keys):
            reason = "trials must stay comparable" if plan.is_search else "it is swept"
            raise InputError(f"{key} cannot change: {reason}.")
    agreed: dict[str, Any] = {}
    finished = []
    for job in plan.jobs() if edits else []:
        folder = folder_of(sweep, job)
        stored = folder.stored_config() if folder.exists() else plan.config(sweep, job)[0].plain()
        before = folder.config_from(stored, plan.changes)
        changes = resumed_values(before.plain(), edits, folder.path)
        after = folder.config_from(stored, plan.changes | changes)
        refuse_changes(before, after, ON_RESUME, "resume")
        if job.settings and after.stop != before.stop:
            raise InputError(f"stop cannot change: {job.name} is fused, and its settings cannot stop one by one.")
        if after.steps < (reached := folder.summary().get("steps", 0)):
            raise InputError(f"steps={after.steps} is behind {job.name}, which is at step {reached}.")
        if agreed and (odd := first_of(differing_keys(agreed, changes))):
            raise InputError(f"{odd} would be {agreed[odd]} in one job and {changes[odd]} in another. Give one value.")
        if not trains_further(folder.summary(), after):
            refuse_new_evaluation(before, after)
            finished.append(folder)
        agreed = changes
    plan.changes |= agreed
    for folder in finished:
        amend_finished(folder, agreed)


def _repair_jobs(sweep: Path, plan: Plan) -> None:
    for folder in (folder_of(sweep, job) for job in plan.jobs()):
        if folder.exists() and not has_writer(folder.path):
            repair_summary(folder)
            if folder.summary().get("status") in COMPLETE:
                repair_finished(folder)


def resume_sweep(sweep: Path, assignments: list[Assignment]) -> int:
    with sole_writer(sweep), StopRequest() as stop, ExitStack() as stack:
        plan = read_plan(sweep)
        stack.enter_context(variables_set(plan.variables))
        _repair_jobs(sweep, plan)
        _accept_changes(sweep, plan, [item for item in assignments if not item.is_hydra])
        for_hydra = [item for item in assignments if item.is_hydra]
        for item in for_hydra:
            if not item.key.startswith(("hydra/launcher", "hydra.launcher.", "hydra.sweeper.n_trials")):
                raise InputError(f"{item.key} cannot change in `rlrun resume`. The launcher and n_trials can.")
        if plan.local and not plan.is_search and not for_hydra:
            write_plan(sweep, plan)
            return run_grid(sweep, plan, stack.enter_context(closing(LocalLauncher(sweep))), stop)
        # A new launcher does not take the old one's settings.
        replaced = any(item.key == "hydra/launcher" for item in for_hydra)
        kept = [line for line in plan.arguments if not (replaced and "hydra.launcher." in line)]
        composer = Composer(plan.sources.without_stored())
        typed = composer.recognise_groups(read_assignments(kept + [str(item) for item in for_hydra]))
        studies = read_studies(composer, typed)
        plan.arguments, plan.local = [str(item) for item in typed], is_local(studies[0].master)
        if plan.is_search:
            if not plan.searched:
                plan_search(composer, studies, plan)
            Search.settle_options(plan, studies[0].master, [Search.sample_config(plan)])
        return _run(sweep, plan, composer, studies[0].master, stop)
