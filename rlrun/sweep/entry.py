"""Starting a sweep from its overrides, and resuming one from its folder. Both give the exit status."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import DictConfig

from rlrun.compose.composer import Composer
from rlrun.compose.interpolation import unresolved
from rlrun.compose.library import Sources
from rlrun.compose.overrides import Assignment, as_edits, read_assignments, refuse_unused_settings
from rlrun.compose.template import resumed_values
from rlrun.config.tree import differing_keys, overlap
from rlrun.core.errors import InputError, first_of, suggest
from rlrun.core.imports import extend_import_path
from rlrun.core.results import COMPLETE
from rlrun.run.changes import refuse_resume
from rlrun.run.claiming import has_writer, new_folder, refuse_overwrite, sole_writer
from rlrun.run.record import place_of, project_of
from rlrun.run.repair import repair_finished, repair_summary
from rlrun.run.signals import StopRequest
from rlrun.run.stopping import trains_further
from rlrun.run.training import amend_finished
from rlrun.sweep.checking import CheckedJobs, check_jobs, check_stages
from rlrun.sweep.experiments import (
    OWN_TO_EACH,
    STAGES,
    Experiment,
    is_comparison,
    is_search,
    read_experiments,
    read_stages,
)
from rlrun.sweep.folders import name_jobs, sweep_folder
from rlrun.sweep.grid import run_grid
from rlrun.sweep.job_warnings import each_warning_once
from rlrun.sweep.optuna_study import SearchOptions
from rlrun.sweep.plan import Plan, folder_of
from rlrun.sweep.plan_file import read_plan
from rlrun.sweep.planning import grid_cases
from rlrun.sweep.plugins import HydraLauncher, is_local
from rlrun.sweep.search import check_search, run_search
from rlrun.sweep.search_space import plan_search
from rlrun.sweep.supervisor import LocalLauncher

OF_THE_LAUNCHER = ("hydra/launcher", "hydra.launcher.")
CONFIRM = "hydra.sweeper.confirm"


def _refuse_unknown_options(master: DictConfig) -> None:
    sweeper = master.hydra.runtime.choices["hydra/sweeper"]
    if sweeper not in ("fusing", "basic", "optuna", "compare") and "_target_" in master.hydra.sweeper:
        raise InputError(f"hydra/sweeper={sweeper} is not supported. Valid: fusing, optuna, compare.")
    known = ["_target_", *OWN_TO_EACH, *STAGES, *(SearchOptions.model_fields if is_search(master) else ())]
    known += ["n_trials"] if is_comparison(master) else []
    for name, value in unresolved(master.hydra.sweeper).items():
        if name not in known and value is not None:
            raise InputError(f"Unknown key hydra.sweeper.{name} for hydra/sweeper={sweeper}. {suggest(name, known)}")


def _plan_grid(composer: Composer, experiments: list[Experiment], plan: Plan) -> Plan:
    plan.cases = grid_cases(composer, experiments, plan.outside)
    swept = {key for case in plan.cases for key in case.labels | case.axes | case.fused}
    named = [*experiments[0].labels, *(item.key for experiment in experiments for item in experiment.assignments)]
    plan.keys = [key for key in dict.fromkeys(named) if key in swept]
    return plan


def _run(sweep: Path, plan: Plan, hydra: HydraLauncher | None, stop: StopRequest) -> int:
    """A local grid needs no `hydra`."""
    with closing(LocalLauncher(sweep)) as local:
        launcher = hydra if hydra and not plan.local else local
        if hydra and plan.is_search:
            return run_search(sweep, plan, hydra, launcher, stop)
        return run_grid(sweep, plan, launcher, stop)


class Checked(NamedTuple):
    plan: Plan
    master: DictConfig
    findings: CheckedJobs
    folder: Path
    unique: bool


def check_sweep(composer: Composer, typed: list[Assignment]) -> Checked:
    experiments = read_experiments(composer, typed)
    master = experiments[0].master
    plan = Plan([], [], [str(item) for item in typed], composer.library.sources, is_local(master))
    for experiment in experiments:
        _refuse_unknown_options(experiment.master)
    plan.halving, plan.confirm = read_stages(master)
    samples = plan
    notes = []
    if is_comparison(master):
        from rlrun.sweep.comparison import plan_comparison

        notes = plan_comparison(composer, experiments, plan)
    else:
        samples = (plan_search if is_search(master) else _plan_grid)(composer, experiments, plan)
    for case in plan.cases:
        refuse_unused_settings(case.template.hydra, typed, "sweep")
    findings = check_jobs(samples, samples.jobs())
    findings.notes |= dict.fromkeys(notes)
    check_stages(samples, findings)
    path, unique = sweep_folder(plan, samples.jobs())
    name_jobs(samples)
    if plan.is_search:
        check_search(plan, master, findings.configs)
    return Checked(plan, master, findings, path, unique)


def begin_sweep(sweep: Path, plan: Plan, inputs: dict[str, Path], notes: Iterable[str], hydra: HydraLauncher) -> int:
    """`inputs` says where to copy each input file from, by its original's path."""
    plan.place = place_of(sweep)
    with sole_writer(sweep), StopRequest() as stop:
        refuse_overwrite(sweep)
        for original, source in inputs.items():
            plan.keep_input(sweep, Path(original), source)
        for note in notes:
            print(note, flush=True)
        return _run(sweep, plan, hydra, stop)


@each_warning_once()
def start_sweep(composer: Composer, typed: list[Assignment]) -> int:
    plan, master, findings, path, unique = check_sweep(composer, typed)
    if not unique:
        refuse_overwrite(path)
    inputs = {str(original): original for original in findings.inputs}
    hydra = HydraLauncher(composer.library.context(master), master)
    return begin_sweep(new_folder(path, unique), plan, inputs, findings.notes, hydra)


def _accept_changes(sweep: Path, plan: Plan, assignments: list[Assignment]) -> None:
    edits = as_edits(assignments, "resume")
    for key in (leaf for edit in edits for leaf in edit.leaves):
        if plan.is_search or any(overlap(key, swept) for swept in plan.keys):
            reason = "trials must stay comparable" if plan.is_search else "it is swept"
            raise InputError(f"{key} cannot change: {reason}.")
    agreed: dict[str, Any] = {}
    finished = []
    for job in [*plan.jobs(), *plan.confirming_jobs()] if edits else []:
        folder = folder_of(sweep, job)
        stored = folder.stored_config() if folder.exists() else plan.config(sweep, job)[0].plain()
        before = folder.config_from(stored, plan.changes)
        changes = resumed_values(before.plain(), edits, folder.path)
        after = folder.config_from(stored, plan.changes | changes)
        refuse_resume(folder, before, after)
        if job.settings and after.stop != before.stop:
            raise InputError(f"stop cannot change: {job.name} is fused, and its settings cannot stop one by one.")
        if agreed and (odd := first_of(differing_keys(agreed, changes))):
            raise InputError(f"{odd} would be {agreed[odd]} in one job and {changes[odd]} in another. Give one value.")
        if not trains_further(folder.summary(), after):
            finished.append(folder)
        agreed = changes
    plan.changes |= agreed
    for folder in finished:
        amend_finished(folder, agreed)


def _repair_jobs(sweep: Path, plan: Plan) -> None:
    for folder in (folder_of(sweep, job) for job in [*plan.jobs(), *plan.confirming_jobs()]):
        if folder.exists() and not has_writer(folder.path):
            repair_summary(folder)
            if folder.summary().get("status") in COMPLETE:
                repair_finished(folder)


def _composer_here(sweep: Path, plan: Plan) -> Composer:
    """Over the files of the project that the sweep lies in now, which may be a copy."""
    project = project_of(sweep, plan.place) or Path(plan.working_folder)

    def here(folder: str) -> str:
        moved = os.path.normpath(project / os.path.relpath(folder, plan.working_folder))
        return moved if Path(moved).is_dir() else folder

    extend_import_path(here(folder) for case in plan.cases for folder in case.template.import_folders)
    sources = plan.sources
    config_dir = sources.config_dir and here(sources.config_dir)
    return Composer(Sources(config_dir, sources.config_name, list(map(here, sources.searchpath))))


def _hydra_again(sweep: Path, plan: Plan, typed: list[Assignment]) -> HydraLauncher:
    # A new launcher does not take the old one's settings.
    replaced = any(item.key == "hydra/launcher" for item in typed)
    kept = [line for line in plan.arguments if not (replaced and "hydra.launcher." in line)]
    composer = _composer_here(sweep, plan)
    typed = composer.recognise_groups(read_assignments(kept + [str(item) for item in typed]))
    experiments = read_experiments(composer, typed)
    master = experiments[0].master
    plan.arguments = [str(item) for item in typed]
    plan.local = is_local(master)
    if any(item.key == CONFIRM for item in typed):
        plan.confirm = read_stages(master)[1]
    if plan.is_search and not plan.searched:
        plan_search(composer, experiments, plan)
    return HydraLauncher(composer.library.context(master), master)


@each_warning_once()
def resume_sweep(sweep: Path, assignments: list[Assignment]) -> int:
    with sole_writer(sweep), StopRequest() as stop:
        plan = read_plan(sweep)
        for_hydra = [item for item in assignments if item.is_hydra]
        changeable = (*OF_THE_LAUNCHER, CONFIRM, *(["hydra.sweeper.n_trials"] if plan.is_search else []))
        for item in for_hydra:
            if not item.key.startswith(changeable):
                raise InputError(
                    f"{item.key} cannot change in `rlrun resume`. The launcher, confirm and a search's n_trials can."
                )
        _repair_jobs(sweep, plan)
        _accept_changes(sweep, plan, [item for item in assignments if not item.is_hydra])
        needs_hydra = for_hydra or plan.is_search or not plan.local
        return _run(sweep, plan, _hydra_again(sweep, plan, for_hydra) if needs_hydra else None, stop)
