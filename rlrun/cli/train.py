"""`rlrun`, `rlrun -m` and `rlrun rerun`, with Hydra's own flags."""

import time
from contextlib import nullcontext, suppress
from pathlib import Path

from hydra.types import RunMode

from rlrun.cli.arguments import path_and_overrides, spelling_out_code, without_code
from rlrun.cli.outcome import announce
from rlrun.cli.show import show
from rlrun.compose.composer import Composer, is_experiment_group
from rlrun.compose.library import Sources
from rlrun.compose.overrides import Assignment, read_assignments, refuse_sweeps, refuse_unused_settings
from rlrun.compose.search_path import argument_parser
from rlrun.core.caller import caller
from rlrun.core.errors import InputError, MissingValueError
from rlrun.core.results import SWEEP_PLAN
from rlrun.core.terminal import Progress
from rlrun.run.claiming import folder_in_advance
from rlrun.run.projects import offering_recorded_code
from rlrun.run.signals import StopRequest
from rlrun.run.training import Training

_ADD_MULTIRUN = "To sweep over them, add -m; for one list, write [a,b]."


def run(arguments: list[str], stored: Path | None = None) -> int:
    """With `stored`, that run's config takes the place of the files'."""
    began = time.perf_counter()
    parser = argument_parser()
    flags = parser.parse_intermixed_args(arguments)
    if flags.config_path or flags.experimental_rerun:
        raise InputError("Use --config-dir in place of --config-path, and `rlrun rerun` to run something again.")
    typed = [] if flags.shell_completion else read_assignments(flags.overrides)
    composer = Composer(Sources.from_command(flags.config_dir, flags.config_name, typed, stored))
    library = composer.library
    typed = composer.recognise_groups(typed)
    if flags.shell_completion:
        library.hydra.shell_completion(library.primary, flags.overrides)
    elif flags.hydra_help:
        library.hydra.hydra_help(library.primary, parser, flags)
    elif flags.cfg or flags.info:
        refuse_sweeps(typed, "--cfg and --info show one run.")
        if _asks_for_a_sweep(composer, typed):
            from rlrun.sweep.entry import check_sweep
            from rlrun.sweep.job_warnings import each_warning_once

            with suppress(MissingValueError), each_warning_once():
                check_sweep(composer, typed)
        show(composer, flags, typed)
    elif flags.multirun or _asks_for_a_sweep(composer, typed):
        from rlrun.sweep.entry import start_sweep

        if caller().get("function") == "train":
            raise InputError("These overrides ask for a sweep. Use rlrun.multirun, or add hydra.mode=RUN.")
        return start_sweep(composer, typed)
    else:
        return _train(composer, typed, began)
    return 0


def rerun(arguments: list[str]) -> int:
    flags = [argument for argument in arguments if argument in ("-m", "--multirun")]
    rest = [argument for argument in arguments if argument not in flags]
    path, _ = path_and_overrides("rerun", rest[:1])
    if (path / SWEEP_PLAN).is_file():
        from rlrun.sweep.rerunning import rerun_sweep

        overrides, is_recorded = without_code(rest[1:])
        return rerun_sweep(path, read_assignments(overrides), is_recorded)
    with offering_recorded_code([path]):
        return run(flags + spelling_out_code(rest[1:], path), stored=path)


def _asks_for_a_sweep(composer: Composer, typed: list[Assignment]) -> bool:
    """An experiment, or a user's own primary config, may set `hydra.mode`."""
    groups = [item for item in typed if is_experiment_group(item)]
    if not (groups or composer.library.sources.config_name or any(item.key == "hydra.mode" for item in typed)):
        return False
    fixed = [item for item in typed if not (item in groups and item.is_sweep)]
    return bool(composer.master(fixed).hydra.mode == RunMode.MULTIRUN)


def _train(composer: Composer, typed: list[Assignment], began: float) -> int:
    refuse_sweeps(typed, _ADD_MULTIRUN.replace("add -m", "use rlrun.multirun") if caller() else _ADD_MULTIRUN)
    point = composer.point(typed)
    refuse_unused_settings(point.hydra, typed, "run")
    if not point.reads_folder:
        config = point.config()
    path, unique = point.folder("hydra.run.dir")
    with folder_in_advance(path, unique) if point.reads_folder else nullcontext() as made:
        if made:
            config, path, unique = point.config(made), made, False
        with StopRequest() as stop, Progress(config.steps, config.unit) as progress:
            training = Training(stop, progress.update, began)
            folder, summary = training.start(config, path, unique, point.origin(config), point.tuning_notes(config))
    return announce(folder, summary, stop)
