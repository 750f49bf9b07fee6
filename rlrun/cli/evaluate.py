"""`rlrun eval`."""

import math
from pathlib import Path

from rlrun.cli.arguments import path_and_overrides
from rlrun.compose.overrides import Edit, as_edits
from rlrun.compose.template import changed_config, typed_values
from rlrun.config.groups import PREDICTIONS
from rlrun.config.run import RunConfig
from rlrun.config.schema import Count, FilePath, Schema, parse
from rlrun.config.tree import flatten, overlap, updated
from rlrun.core.errors import InputError, RunError, explain_in_place, warn
from rlrun.core.seeding import derive_seed
from rlrun.core.stats import metric_names
from rlrun.core.terminal import pasteable, plus_minus
from rlrun.core.trainer import Recording
from rlrun.core.types import Metrics
from rlrun.migrations.states import upgraded_state
from rlrun.registry import running
from rlrun.run.changes import ON_EVAL, refuse_changes
from rlrun.run.checkpoints import Checkpoint
from rlrun.run.folder import RunFolder
from rlrun.run.projects import offering_recorded_code
from rlrun.run.record import Record, present_fingerprints
from rlrun.run.recordings import check_targets, write_trace, write_video
from rlrun.sweep.best import open_run_or_best_point


class Options(Schema):
    checkpoint: str = "latest"
    video: FilePath | None = None
    video_episodes: Count = 1
    trace: FilePath | None = None


def _read_options(edits: list[Edit], path: Path) -> Options:
    options = parse(Options, typed_values(edits, path))
    if "video_episodes" in options.model_fields_set and not options.video:
        raise InputError("video_episodes has no effect without video=FILE.")
    check_targets(options.video, options.trace)
    return options


def _refuse_idle_keys(config: RunConfig, typed: list[str]) -> None:
    for key in typed:
        if config.agent.needs == PREDICTIONS and key.startswith("eval."):
            raise InputError(f"{key} has no effect on prediction: its error is computed exactly.")
        if key == "env.holdout":
            raise InputError("env.holdout is for training: evaluation scores all the rows that were not learned from.")
        if any(overlap(key, f"env.{name}") for name in config.env.training_keys):
            raise InputError(f"{key} is for training: evaluation uses the standard rewards and no curriculum.")


def config_to_evaluate(trained: RunConfig, folder: RunFolder, edits: list[Edit], is_chosen: bool) -> RunConfig:
    """`is_chosen` says that the run's own evaluation picked this checkpoint, so that its episodes would flatter it."""
    typed = [key for edit in edits for key in edit.leaves]
    # The run's own `eval.env` values would hide what is asked for now.
    hiding = [key for key in flatten(trained.eval.env, "env.") if any(overlap(key, name) for name in typed)]
    values = updated(trained.plain(), [(f"~eval.{key}", None) for key in hiding])
    # The device that trained the run may not be on this machine.
    values["device"] = "cpu"
    if any(edit.key == "eval.opponents" for edit in edits):
        values["eval"]["opponents"] = None
        values["import_path"].append(str(Path.cwd()))
    if is_chosen:
        values["eval"]["seed"] = derive_seed(trained.eval_seed, "fresh episodes")
    config = changed_config(values, edits, folder.path)
    refuse_changes(trained, config, ON_EVAL, "eval")
    _refuse_idle_keys(config, typed)
    return config.model_copy(update={"init_from": None})


def evaluate(config: RunConfig, trained: RunConfig, checkpoint: Checkpoint, recording: Recording | None) -> Metrics:
    try:
        with running(config) as family:
            return family.evaluate(config, upgraded_state(trained, checkpoint.trainer), recording)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise RunError(f"The evaluation failed. {explain_in_place(error)}") from error


def _print_intervals(metrics: Metrics, samples: int) -> None:
    from scipy.special import stdtrit

    for name in metric_names(metrics):
        mean = metrics[f"{name}_mean"]
        stderr = metrics.get(f"{name}_stderr", math.nan)
        line = f"  {name} {plus_minus(mean, stderr, digits=6)}"
        if math.isfinite(stderr):
            reach = stderr * stdtrit(samples - 1, 0.975)
            line += f" (Student's t interval {mean - reach:.4g} to {mean + reach:.4g}: 95% if bell-shaped)"
        print(line)


def run(arguments: list[str]) -> int:
    path, assignments = path_and_overrides("eval", arguments)
    edits = as_edits(assignments, "eval")
    options = _read_options([edit for edit in edits if edit.key in Options.model_fields], path)
    checkpoint, folder = open_run_or_best_point(path, options.checkpoint)
    # A killed run's best may also be its latest.
    is_chosen = checkpoint.is_best and (options.checkpoint == "best" or path.is_file())
    trained = folder.config_at(checkpoint)
    changes = [edit for edit in edits if edit.key not in Options.model_fields]
    config = config_to_evaluate(trained, folder, changes, is_chosen)
    recording = None
    if options.video or options.trace:
        recording = Recording(options.video_episodes if options.video else 0, keep_steps=bool(options.trace))
    with offering_recorded_code([folder.path]):
        metrics = evaluate(config, trained, checkpoint, recording)
    recorded = Record(folder.path).fingerprints(trained)
    if recorded and present_fingerprints(trained) not in recorded:
        warn(f"Your code has changed since this run, and the new code is evaluated. {folder.path}/record has the old.")
    repetitions = config.runs if config.agent.needs == PREDICTIONS else None
    if repetitions == 1:
        print(f"Step {checkpoint.step:,}:")
    elif repetitions:
        print(f"Step {checkpoint.step:,}, over {repetitions:,} repetitions:")
    else:
        reached = f"{config.unit.capitalize()[:-1]} {checkpoint.step:,}"
        print(f"{reached}, over {config.eval.episodes:,} episodes with eval.seed={config.eval_seed}:")
    _print_intervals(metrics, repetitions or config.eval.episodes)
    if recording and options.video:
        write_video(Path(options.video), recording)
        print(f"Video: {pasteable(Path(options.video))}")
    if recording and options.trace:
        write_trace(Path(options.trace), recording)
        print(f"Trace: {pasteable(Path(options.trace))}")
    return 0
