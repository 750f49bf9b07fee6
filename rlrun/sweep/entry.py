"""Starting a sweep from its overrides, and resuming one from its folder. Both give the exit status."""

from dataclasses import replace
from pathlib import Path

from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from rlrun.compose.composer import Composer, output_folder
from rlrun.compose.overrides import ALIASES, Assignment, as_changes, read_assignments
from rlrun.compose.resolve import unresolved
from rlrun.compose.search_path import context_of, open_hydra
from rlrun.core.errors import InputError
from rlrun.run.changes import ON_RESUME, refuse_changes
from rlrun.run.folder import new_folder, refuse_overwrite, sole_writer
from rlrun.run.signals import StopRequest
from rlrun.sweep.grid import run_grid
from rlrun.sweep.launch import HydraLauncher, is_local
from rlrun.sweep.plan import Plan, folder_of
from rlrun.sweep.planning import plan_cases
from rlrun.sweep.search import Search, is_search


def master_config(composer: Composer, assignments: list[Assignment]) -> DictConfig:
    """The config whose `hydra` node says how to sweep. Values play no part in it."""
    experiments = [item for item in assignments if item.key == "experiment" and not item.parsed.is_sweep_override()]
    for item in experiments:
        composer.refuse_unknown(item.key, str(item.parsed.value()))
    lines = [item.for_hydra() for item in assignments if item.is_hydra or item in experiments]
    return composer.load(lines, RunMode.MULTIRUN)


def _with_params(config: DictConfig, typed: list[Assignment]) -> list[Assignment]:
    params = unresolved(config.hydra.sweeper).get("params") or {}
    lines = [
        f"{key}={','.join(map(str, value)) if isinstance(value, list) else value}" for key, value in params.items()
    ]
    return read_assignments(lines + [str(item) for item in typed if not item.is_hydra])


def start_sweep(context: HydraContext, config: DictConfig, typed: list[Assignment]) -> int:
    composer = Composer(context.config_loader, config.hydra.job.config_name)
    assignments = _with_params(config, typed)
    plan = Plan([], [], [str(item) for item in typed], composer.config_dir, composer.config_name, is_local(config))
    options, search = unresolved(config.hydra.sweeper), None
    if is_search(config):
        search = Search(context, config, assignments)
        plan = replace(plan, keys=[axis.key for axis in search.axes], search=True)
    elif config.hydra.runtime.choices["hydra/sweeper"] in ("fusing", "basic"):
        only = {ALIASES.get(key, key): agents for key, agents in options.get("only", {}).items()}
        # A study that is narrowed to a few agents may be left with axes that none of them has.
        from_study = {item.key for item in assignments} - {item.key for item in typed}
        optional = from_study if config.hydra.runtime.choices.get("experiment") else set()
        plan.cases = plan_cases(composer, assignments, only, optional)
        swept = {key for case in plan.cases for key in case.labels | case.axes | case.fused}
        plan.keys = [item.key for item in assignments if item.key in swept]
        plan.rerun_best = [ALIASES.get(key, key) for key in options.get("rerun_best", [])]
    else:
        raise InputError(
            f"hydra/sweeper={config.hydra.runtime.choices['hydra/sweeper']} is not supported. Valid: fusing, optuna."
        )
    path, unique = output_folder(config, "sweep")
    if not unique:
        refuse_overwrite(path)
    sweep = new_folder(path, unique)
    with sole_writer(sweep), StopRequest() as stop:
        refuse_overwrite(sweep)
        plan.write(sweep)
        if search:
            return search.run(sweep, plan, stop)
        return run_grid(sweep, plan, None if plan.local else HydraLauncher(context, config), stop)


def _accept_changes(sweep: Path, plan: Plan, assignments: list[Assignment]) -> None:
    changes = as_changes(assignments, "resume")
    for key in changes:
        if plan.search or key in plan.keys:
            raise InputError(f"{key} cannot change: {'trials must stay comparable' if plan.search else 'it is swept'}.")
    for job in plan.jobs() if changes else []:
        folder, before = folder_of(sweep, job), job.config().plain()
        after = folder.config_from(before, plan.changes | changes)
        refuse_changes(folder.config_from(before), after, ON_RESUME, "resume")
        if after.steps < (reached := folder.summary().get("steps", 0)):
            raise InputError(f"steps={after.steps} is behind {job.name}, which is at step {reached}.")
    plan.changes |= changes


def resume_sweep(sweep: Path, assignments: list[Assignment]) -> int:
    with sole_writer(sweep), StopRequest() as stop:
        plan = Plan.read(sweep)
        _accept_changes(sweep, plan, [item for item in assignments if not item.is_hydra])
        for_hydra = [item for item in assignments if item.is_hydra]
        for item in for_hydra:
            if not item.key.startswith(("hydra/launcher", "hydra.launcher.", "hydra.sweeper.n_trials")):
                raise InputError(f"{item.key} cannot change in `rlrun resume`. The launcher and n_trials can.")
        if plan.local and not plan.search and not for_hydra:
            plan.write(sweep)
            return run_grid(sweep, plan, None, stop)
        # A new launcher does not take the old one's settings.
        replaced = any(item.key == "hydra/launcher" for item in for_hydra)
        kept = [line for line in plan.arguments if not (replaced and "hydra.launcher." in line)]
        typed = read_assignments(kept + [str(item) for item in for_hydra])
        loader = open_hydra(plan.config_dir).config_loader
        config = master_config(Composer(loader, plan.config_name), typed)
        context = context_of(loader, config)
        plan.arguments, plan.local = [str(item) for item in typed], is_local(config)
        plan.write(sweep)
        if plan.search:
            return Search(context, config, _with_params(config, typed)).run(sweep, plan, stop)
        return run_grid(sweep, plan, None if plan.local else HydraLauncher(context, config), stop)
