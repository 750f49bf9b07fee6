"""`rlrun` and `rlrun -m`, with Hydra's own flags."""

import os
import time
from argparse import Namespace
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig

from rlrun.cli.outcome import announce
from rlrun.compose.composer import Composer, output_folder
from rlrun.compose.overrides import Assignment, read_assignments, refuse_sweeps
from rlrun.compose.resolve import plain_errors, resolve
from rlrun.compose.search_path import argument_parser, context_of, open_hydra
from rlrun.core.errors import InputError
from rlrun.core.terminal import Progress
from rlrun.run.signals import StopRequest
from rlrun.run.training import Training


def run(arguments: list[str]) -> int:
    began = time.perf_counter()
    parser = argument_parser()
    flags = parser.parse_intermixed_args(arguments)
    if flags.config_path or flags.experimental_rerun:
        raise InputError("Use --config-dir in place of --config-path, and `rlrun resume` to run something again.")
    hydra = open_hydra(flags.config_dir)
    composer = Composer(hydra.config_loader, flags.config_name or "config")
    if flags.shell_completion:
        hydra.shell_completion(composer.config_name, flags.overrides)
        return 0
    if flags.hydra_help:
        hydra.hydra_help(composer.config_name, parser, flags)
        return 0
    assignments = read_assignments(flags.overrides)
    if flags.cfg or flags.info:
        _show(hydra, composer, flags, assignments)
        return 0
    # An experiment, or a user's own primary config, may itself ask for a sweep.
    if flags.multirun or flags.config_name or any(item.key in ("experiment", "hydra.mode") for item in assignments):
        from rlrun.sweep.entry import master_config, start_sweep

        master = master_config(composer, assignments)
        if flags.multirun or master.hydra.mode == RunMode.MULTIRUN:
            _apply_hydra_settings(master, assignments, "sweep")
            return start_sweep(context_of(hydra.config_loader, master), master, assignments)
    return _train(composer, assignments, began)


def _show(hydra: Any, composer: Composer, flags: Namespace, assignments: list[Assignment]) -> None:
    refuse_sweeps(assignments, "--cfg and --info show one run.")
    composed = composer.compose(assignments)
    with plain_errors():
        if flags.info:
            hydra.show_info(flags.info, composer.config_name, composed.overrides)
        else:
            hydra.show_cfg(composer.config_name, composed.overrides, flags.cfg, flags.package, flags.resolve)


def _apply_hydra_settings(config: DictConfig, assignments: list[Assignment], mode: str) -> None:
    """Each is applied or refused: none is passed over in silence."""
    hydra, keys = config.hydra, [item.key for item in assignments]
    if hydra.job.chdir or hydra.callbacks or hydra.output_subdir or hydra.sweep.subdir != ".":
        raise InputError(
            "rlrun lays out its own folders, so hydra.job.chdir, hydra.callbacks, hydra.output_subdir "
            "and hydra.sweep.subdir cannot be set."
        )
    if mode == "sweep" and "hydra.run.dir" in keys:
        raise InputError("A sweep's folder is hydra.sweep.dir, not hydra.run.dir.")
    for key in keys if mode == "run" else []:
        if key.startswith(("hydra.sweep", "hydra/sweeper", "hydra.launcher", "hydra/launcher")):
            raise InputError(f"{key} is for sweeps: add -m. One run's folder is hydra.run.dir.")
    os.environ.update({str(name): str(value) for name, value in hydra.job.env_set.items()})


def _train(composer: Composer, assignments: list[Assignment], began: float) -> int:
    refuse_sweeps(assignments, "To sweep over them, add -m; for one list, write [a,b].")
    composed = composer.compose(assignments)
    config = resolve(composed.values, composer.import_path(composed.values))
    _apply_hydra_settings(composed.config, assignments, "run")
    path, unique = output_folder(composed.config, "run")
    overrides = [str(item) for item in assignments if not item.is_hydra]
    with StopRequest() as stop, Progress(config.steps, "steps") as progress:
        folder, summary = Training(stop, progress.update, began).start(
            config, path, unique, overrides, composed.choices
        )
    return announce(folder, summary, stop)
