"""Handing jobs to one of Hydra's launcher plugins."""

import os
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, open_dict

from rlrun.compose.library import BUILT_IN_PRIMARY
from rlrun.compose.overrides import quoted, value_text
from rlrun.config.run import RunConfig
from rlrun.config.tree import escaped
from rlrun.core.machine import cores
from rlrun.sweep.slurm import largest_array, waiting_for_every_job
from rlrun.sweep.supervisor import Supervisor


@dataclass
class HydraLauncher:
    context: HydraContext
    config: DictConfig

    def config_for(self, sweep: Path, sample: RunConfig) -> DictConfig:
        """With a job's values, which the plugin's settings may interpolate."""
        with open_dict(self.config):
            for key, value in escaped(sample.shown()).items():
                self.config[key] = value
            # A launcher may write this config to a file. Each job finds its variables in its own folder.
            self.config.hydra.job.env_set = {}
            self.config.hydra.sweeper.params = {}
            self.config.hydra.sweep.dir = escaped(str(sweep))
        return self.config

    @property
    def most_at_once(self) -> int | None:
        """Slurm refuses a longer array of jobs."""
        return largest_array() if _is_slurm(self.config) else None

    def launch(self, sweep: Path, jobs: Sequence[str], sample: RunConfig) -> None:
        """Returns once the plugin has no more word of any of the jobs."""
        with open_dict(self.config_for(sweep, sample)):
            ray = self.config.hydra.launcher.get("ray")
            if ray and (ray.init.get("address") or os.environ.get("RAY_ADDRESS")):
                # The plugin would fill in a size, which Ray refuses when it joins a running cluster.
                ray.init.object_store_memory = None
        place = quoted(escaped(str(sweep)))
        share = value_text(_cores_per_job(self.config))
        # The plugin composes a config of its own for each job, and makes the folder that this names. It needs no more.
        shared = [f"hydra.sweep.dir={place}", "hydra.sweep.subdir=.", f"++sweep_dir={place}", f"++sweep_cores={share}"]
        self.config.hydra.overrides.hydra = []
        self.config.hydra.job.config_name = BUILT_IN_PRIMARY
        overrides = [[f"++sweep_job={quoted(escaped(job))}", *shared] for job in jobs]
        plugin = Plugins.instance().instantiate_launcher(self.context, run_launched_job, self.config)
        with waiting_for_every_job() if "submitit_folder" in self.config.hydra.launcher else nullcontext():
            results = plugin.launch(overrides, initial_job_idx=0)
        for result in filter(None, results):
            _ = result.return_value


def is_local(config: DictConfig) -> bool:
    return bool(config.hydra.runtime.choices["hydra/launcher"] == "basic")


def _is_slurm(config: DictConfig) -> bool:
    return str(config.hydra.launcher.get("_target_")).endswith("SlurmLauncher")


def _cores_per_job(config: DictConfig) -> int | None:
    """What a launcher plugin gives each job; None where the job can see that for itself."""
    launcher = config.hydra.launcher
    if "ray" in launcher:
        return max(1, int(launcher.ray.remote.get("num_cpus", 1)))
    if "cpus_per_task" in launcher:
        # Slurm may grant more than was asked, and tells the job.
        return None if _is_slurm(config) else int(launcher.cpus_per_task or 1)
    if "n_jobs" in launcher:
        return max(1, cores() // launcher.n_jobs)
    return None


def run_launched_job(config: DictConfig) -> None:
    """The task function that Hydra's launchers call. All that the job needs is in its folder."""
    with closing(Supervisor(Path(config.sweep_dir), config.sweep_cores)) as supervisor:
        supervisor.run(config.sweep_job, restarts=3)
