"""Handing jobs to one of Hydra's launcher plugins."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, open_dict

from rlrun.compose.interpolation import escaped
from rlrun.compose.library import BUILT_IN_PRIMARY
from rlrun.compose.overrides import quoted, value_text
from rlrun.config.run import RunConfig
from rlrun.core.machine import cores
from rlrun.sweep.supervisor import Supervisor

_USUAL_ARRAY_SIZE = 1001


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

    @property
    def _is_submitit(self) -> bool:
        return "submitit_folder" in self.config.hydra.launcher

    @property
    def most_at_once(self) -> int | None:
        """Slurm refuses a longer array of jobs."""
        if not str(self.config.hydra.launcher.get("_target_")).endswith("SlurmLauncher"):
            return None
        with suppress(OSError, subprocess.SubprocessError):
            settings = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True, timeout=60).stdout
            if found := re.search(r"^MaxArraySize\s*=\s*(\d+)", settings, re.MULTILINE):
                return max(1, int(found[1]))
        return _USUAL_ARRAY_SIZE

    def launch(self, sweep: Path, jobs: Sequence[str], sample: RunConfig) -> None:
        """Returns once the plugin has no more word of any of the jobs."""
        with open_dict(self.config_for(sweep, sample)):
            ray = self.config.hydra.launcher.get("ray")
            if ray and (ray.init.get("address") or os.environ.get("RAY_ADDRESS")):
                # The plugin would fill in a size, which Ray refuses when it joins a running cluster.
                ray.init.object_store_memory = None
        place, share = quoted(escaped(str(sweep))), value_text(_cores_per_job(self.config))
        # The plugin composes a config of its own for each job, and makes the folder that this names. It needs no more.
        shared = [f"hydra.sweep.dir={place}", "hydra.sweep.subdir=.", f"++sweep_dir={place}", f"++sweep_cores={share}"]
        self.config.hydra.overrides.hydra, self.config.hydra.job.config_name = [], BUILT_IN_PRIMARY
        overrides = [[f"++sweep_job={quoted(escaped(job))}", *shared] for job in jobs]
        plugin = Plugins.instance().instantiate_launcher(self.context, run_launched_job, self.config)
        with _waiting_for_every_job() if self._is_submitit else nullcontext():
            results = plugin.launch(overrides, initial_job_idx=0)
        for result in filter(None, results):
            _ = result.return_value


@contextmanager
def _waiting_for_every_job() -> Iterator[None]:
    """The plugin would return at the first job that is cancelled or lost, while the others are still queued."""
    from submitit import Job

    results = Job.results

    def unless_lost(job: Any) -> Any:
        with suppress(Exception):
            return results(job)
        return [None]

    Job.results = unless_lost
    try:
        yield
    finally:
        Job.results = results


def is_local(config: DictConfig) -> bool:
    return bool(config.hydra.runtime.choices["hydra/launcher"] == "basic")


def _cores_per_job(config: DictConfig) -> int | None:
    """What a launcher plugin gives each job; None where the job can see that for itself."""
    launcher = config.hydra.launcher
    if "ray" in launcher:
        return max(1, int(launcher.ray.remote.get("num_cpus", 1)))
    if "cpus_per_task" in launcher:
        # Slurm may grant more than was asked, and tells the job.
        return None if str(launcher._target_).endswith("SlurmLauncher") else int(launcher.cpus_per_task or 1)
    if "n_jobs" in launcher:
        return max(1, cores() // launcher.n_jobs)
    return None


def run_launched_job(config: DictConfig) -> None:
    """The task function that Hydra's launchers call. All that the job needs is in its folder."""
    with closing(Supervisor(Path(config.sweep_dir), config.sweep_cores)) as supervisor:
        supervisor.run(config.sweep_job, restarts=3)
