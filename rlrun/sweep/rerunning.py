"""`rlrun rerun` of a whole sweep. Its plan has every value, so it needs none of the config files that made it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from rlrun.compose.composer import Composer
from rlrun.compose.interpolation import ResolverCache, unresolved
from rlrun.compose.library import Sources
from rlrun.compose.overrides import FILE_KEYS, Assignment, refuse_unused_settings
from rlrun.compose.template import Point
from rlrun.config.tree import overlap, updated
from rlrun.core.errors import InputError, warn
from rlrun.run.claiming import folder_in_advance
from rlrun.run.folder import RunFolder
from rlrun.run.projects import offering_recorded_code, recorded_code
from rlrun.run.record import Record, changed_modules
from rlrun.sweep.checking import check_jobs, check_stages
from rlrun.sweep.entry import CONFIRM, OF_THE_LAUNCHER, begin_sweep
from rlrun.sweep.experiments import read_stages
from rlrun.sweep.folders import name_jobs
from rlrun.sweep.job_warnings import each_warning_once
from rlrun.sweep.plan import Case, Plan, folder_of
from rlrun.sweep.plan_file import read_plan
from rlrun.sweep.planning import has_key, listed_axes
from rlrun.sweep.plugins import HydraLauncher, is_local

_HALVING = "hydra.sweeper.halving"


def _refuse_unusable(plan: Plan, typed: list[Assignment]) -> None:
    is_seed_zipped = any("seed" in keys for case in plan.cases for keys in case.zipped)
    swept = [key for key in plan.keys if key != "seed" or is_seed_zipped]
    for item in typed:
        if item.is_hydra:
            if not item.key.startswith((*OF_THE_LAUNCHER, CONFIRM, _HALVING, "hydra.sweep.dir")):
                raise InputError(f"{item.key} cannot change. hydra.sweep.dir, the launcher, halving and confirm can.")
        elif item.is_group or any(overlap(item.key, key) for key in swept) or (item.is_sweep and item.key != "seed"):
            raise InputError(
                f"{item} would make another sweep. A rerun takes other seeds, or one value for a key that is not swept."
            )
        elif overlap(item.key, "stop") and any(case.fused for case in plan.cases):
            raise InputError(f"{item.key} cannot change: this sweep is fused, and its settings cannot stop one by one.")


def _changed(composer: Composer, case: Case, items: list[Assignment]) -> Case:
    seeds = [item for item in items if item.key == "seed"]
    axes = {key: values for key, values in case.axes.items() if not (seeds and key == "seed")}
    axes |= listed_axes(composer, case, [item for item in seeds if item.is_sweep])
    edits = [item.key if item.is_sweep else item.edit for item in items]
    return replace(case, axes=axes, edits=[*case.edits, *edits])


def _plan_like(old: Plan, composer: Composer, values: list[Assignment], import_path: list[str]) -> Plan:
    """A search becomes the list of the trials that it made."""
    cases = []
    for case in old.running_cases():
        known = [item for item in values if has_key(case.template, item)]
        unknown = [item for item in values if not any(has_key(other.template, item) for other in old.cases)]
        template = replace(case.template, import_folders=import_path)
        cases.append(_changed(composer, replace(case, template=template), known + unknown))
    seeds = ["seed" for item in values if item.is_sweep and "seed" not in old.keys]
    changes = {key: value for key, value in old.changes.items() if not any(overlap(key, item.key) for item in values)}
    given_again = {item.value for item in values if item.key in FILE_KEYS}
    return Plan(
        [*old.keys, *seeds],
        cases,
        searched=old.searched,
        suggested=old.suggested,
        inputs={original: copy for original, copy in old.inputs.items() if original not in given_again},
        outside=old.outside,
        changes=changes,
        halving=old.halving,
        confirm=old.confirm,
        is_comparison=old.is_comparison,
    )


def _with_whole_path(item: Assignment) -> Assignment:
    """The plan remembers what each relative path meant where the sweep began."""
    if item.key in FILE_KEYS and isinstance(item.value, str):
        return item.choosing(str(Path(item.value).expanduser().absolute()))
    return item


@contextmanager
def _copying_code(runs: list[Path], code: Path) -> Iterator[None]:
    """Each job recorded only the modules that it imported."""
    if changed := changed_modules(runs):
        warn(f"Your code changed during that sweep: {', '.join(changed)}. Every job now runs the last job's.")
    code.mkdir(parents=True)
    for folder in recorded_code(runs):
        shutil.copytree(folder, code, copy_function=shutil.copyfile, dirs_exist_ok=True)
    try:
        yield
    except InputError:
        shutil.rmtree(code.parents[1])
        raise


@each_warning_once()
def rerun_sweep(source: Path, typed: list[Assignment], uses_recorded_code: bool) -> int:
    """It runs on this machine, in this working folder, unless told otherwise."""
    old = read_plan(source, to_resume=False)
    _refuse_unusable(old, typed)
    composer = Composer(Sources())
    master = composer.master(typed)
    refuse_unused_settings(unresolved(master.hydra), typed, "sweep")
    runs = [folder.path for job in old.jobs() if (folder := folder_of(source, job)).exists()]
    if not runs:
        raise InputError(f"{source} has no job that began. `rlrun resume` runs them.")
    first = RunFolder(runs[0])
    import_path = [*first.config_to_run(first.config()).import_path, str(Path.cwd())]
    plan = _plan_like(old, composer, [_with_whole_path(item) for item in typed if not item.is_hydra], import_path)
    plan.rerun_of = str(source)
    plan.arguments = [str(item) for item in typed if item.is_hydra]
    plan.local = is_local(master)
    halving, confirm = read_stages(master)
    keys = {item.key for item in typed}
    plan.halving = halving if _HALVING in keys else plan.halving
    plan.confirm = confirm if CONFIRM in keys else plan.confirm
    job = next(plan.jobs())
    hydra = updated(job.case.template.hydra, {"sweep.dir": unresolved(master.hydra.sweep)["dir"]})
    naming = Point(replace(job.case.template, hydra=hydra), job.case.edits_at(job.values()), ResolverCache())
    with folder_in_advance(*naming.folder("hydra.sweep.dir")) as sweep:
        code = Record(sweep).code_folder()
        with _copying_code(runs, code) if uses_recorded_code else nullcontext(), offering_recorded_code(runs):
            # Every case has this list.
            import_path += [str(code)] if uses_recorded_code else []
            findings = check_jobs(plan, plan.jobs(), source)
            check_stages(plan, findings, source)
            name_jobs(plan)
    sources = plan.copies_of(source, {str(original): original for original in findings.inputs})
    plan.inputs = {}
    return begin_sweep(sweep, plan, sources, [], HydraLauncher(composer.library.context(master), master))
