"""Getting a sweep's unfinished jobs run: on this machine's cores, or through one of Hydra's launchers."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, open_dict

from rlrun.compose.interpolation import escaped
from rlrun.compose.library import BUILT_IN_PRIMARY
from rlrun.compose.overrides import quoted, value_text
from rlrun.config.run import RunConfig
from rlrun.config.tree import updated
from rlrun.core.errors import RunError, explain
from rlrun.core.machine import cores
from rlrun.families.registry import parse_run
from rlrun.run.signals import StopRequest
from rlrun.run.stopping import has_ended
from rlrun.run.tracking import catch_up
from rlrun.sweep.monitor import Monitor
from rlrun.sweep.plan import Job, Plan, folder_of
from rlrun.sweep.supervisor import STOP, Supervisor
from rlrun.sweep.worker import PROGRESS


@dataclass
class HydraLauncher:
    context: HydraContext
    config: DictConfig

    def config_for(self, sweep: Path, sample: RunConfig) -> DictConfig:
        """With a job's values, which the plugin's settings may interpolate."""
        with open_dict(self.config):
            for key, value in escaped(sample.plain()).items():
                self.config[key] = value
            self.config.hydra.sweep.dir = escaped(str(sweep))
        return self.config


def is_local(config: DictConfig) -> bool:
    return bool(config.hydra.runtime.choices["hydra/launcher"] == "basic")


def cores_per_job(config: DictConfig) -> int | None:
    """What a launcher plugin gives each job; None where the job can see that for itself."""
    launcher = config.hydra.launcher
    if "ray" in launcher:
        return max(1, int(launcher.ray.remote.get("num_cpus", 1)))
    if "cpus_per_task" in launcher:
        return int(launcher.cpus_per_task or 1)
    if "n_jobs" in launcher:
        return max(1, cores() // launcher.n_jobs)
    return None


def is_complete(sweep: Path, job: Job, plan: Plan) -> bool:
    return has_ended(folder_of(sweep, job).summary(), plan.changes)


def prepare(sweep: Path, job: Job, plan: Plan) -> RunConfig:
    """Make the job's folder an ordinary run that is waiting to be resumed."""
    folder = folder_of(sweep, job)
    (folder.path / PROGRESS).unlink(missing_ok=True)
    folder.traceback.unlink(missing_ok=True)
    if folder.exists():
        folder.change_config(plan.changes | job.quiet)
        return folder.config_from(folder.stored_config())
    # As in a lone run, a later `steps=` extends the run but does not stretch its schedules.
    config, origin = plan.config(sweep, job)
    config = parse_run(updated(config.plain(), plan.changes | job.quiet))
    folder.path.mkdir(parents=True, exist_ok=True)
    if job.settings:
        folder.write_settings(job.settings)
        # The job has many values of these, and its config only the first.
        origin.overrides = [line for line in origin.overrides if line.partition("=")[0].lstrip("+") not in job.settings]
    folder.describe(config, origin)
    return config


def run_launched_job(config: DictConfig) -> None:
    """The task function that Hydra's launchers call. All that the job needs is in its folder."""
    with closing(Supervisor(Path(config.sweep_dir), config.sweep_cores)) as supervisor:
        supervisor.run(config.sweep_job, restarts=3)


def run_jobs(sweep: Path, plan: Plan, jobs: Iterable[Job], launcher: HydraLauncher | None, stop: StopRequest) -> None:
    waiting, points, done = [], 0, 0
    for job in jobs:
        points += job.size
        if is_complete(sweep, job, plan):
            done += job.size
            if not stop.signal and not plan.is_search:
                catch_up(folder_of(sweep, job))
        else:
            waiting.append(job)
    if not waiting or stop.signal:
        return
    (sweep / STOP).unlink(missing_ok=True)
    monitor = Monitor(sweep, stop, points, done)
    with monitor.showing():
        if launcher is None:
            _run_here(sweep, plan, waiting, monitor, stop)
        else:
            _run_through(launcher, sweep, plan, waiting, monitor, stop)


def _run_here(sweep: Path, plan: Plan, jobs: list[Job], monitor: Monitor, stop: StopRequest) -> None:
    threads = plan.changes.get("threads", plan.config(sweep, jobs[0])[0].threads)
    at_once = min(len(jobs), max(1, cores() // (1 if threads == "auto" else threads)))

    waiting = iter(jobs)

    def take_turns(_: int) -> None:
        with closing(Supervisor(sweep, cores() // at_once)) as supervisor:
            while not stop.signal and (job := next(waiting, None)):
                monitor.watch(job, prepare(sweep, job, plan).steps)
                supervisor.run(job.name)

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(take_turns, range(at_once)))


def _run_through(
    launcher: HydraLauncher, sweep: Path, plan: Plan, jobs: list[Job], monitor: Monitor, stop: StopRequest
) -> None:
    for job in jobs:
        monitor.watch(job, prepare(sweep, job, plan).steps)
    with open_dict(launcher.config_for(sweep, plan.config(sweep, jobs[0])[0])):
        ray = launcher.config.hydra.launcher.get("ray")
        if ray and (ray.init.get("address") or os.environ.get("RAY_ADDRESS")):
            # The plugin would fill in a size, which Ray refuses when it joins a running cluster.
            ray.init.object_store_memory = None
    place, share = quoted(escaped(str(sweep))), value_text(cores_per_job(launcher.config))
    # The plugin composes a config of its own for each job, and makes the folder that this names. It needs no more.
    shared = [f"hydra.sweep.dir={place}", "hydra.sweep.subdir=.", f"++sweep_dir={place}", f"++sweep_cores={share}"]
    launcher.config.hydra.overrides.hydra, launcher.config.hydra.job.config_name = [], BUILT_IN_PRIMARY
    overrides = [[f"++sweep_job={quoted(escaped(job.name))}", *shared] for job in jobs]
    try:
        plugin = Plugins.instance().instantiate_launcher(launcher.context, run_launched_job, launcher.config)
        for result in plugin.launch(overrides, initial_job_idx=0):
            _ = result.return_value
    except (KeyboardInterrupt, SystemExit) as error:
        # Ray installs its own handler for SIGTERM, and joblib passes on its workers' Ctrl-C.
        stop.signal = stop.signal or (2 if isinstance(error, KeyboardInterrupt) else 15)
    except Exception as error:
        if not stop.signal:
            raise RunError(f"The launcher failed. {explain(error)}") from error
