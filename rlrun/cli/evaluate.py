"""`rlrun eval`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.cli.arguments import path_and_overrides
from rlrun.compose.overrides import as_edits
from rlrun.compose.template import changed_config
from rlrun.config.run import RunConfig
from rlrun.config.schema import Count, FilePath, Schema, parse
from rlrun.config.tree import flatten, overlap, updated
from rlrun.core.errors import InputError, RunError, explain_in_place, warn
from rlrun.core.stats import metric_names
from rlrun.core.terminal import pasteable, plus_minus
from rlrun.core.trainer import Recording
from rlrun.core.types import Metrics
from rlrun.families.registry import parse_run, running
from rlrun.run.changes import ON_EVAL, refuse_changes
from rlrun.run.recordings import check_targets, write_trace, write_video
from rlrun.run.saved import open_checkpoint

_SHORT = {"episodes": "eval.episodes", "seed": "eval.seed", "deterministic": "eval.deterministic"}


class Options(Schema):
    checkpoint: str = "latest"
    video: FilePath | None = None
    video_episodes: Count = 1
    trace: FilePath | None = None


def _without_eval_overrides(stored: RunConfig, changed: list[str]) -> dict[str, Any]:
    """Without the run's own `eval.env` values that would hide what is asked for now."""
    hiding = [key for key in flatten(stored.eval.env, "env.") if any(overlap(key, typed) for typed in changed)]
    return updated(stored.plain(), [(f"~eval.{key}", None) for key in hiding])


def run(arguments: list[str]) -> int:
    path, assignments = path_and_overrides("eval", arguments)
    edits = [replace(edit, key=_SHORT.get(edit.key, edit.key)) for edit in as_edits(assignments, "eval")]
    options = parse(Options, changed_config({}, [edit for edit in edits if edit.key in Options.model_fields], path))
    edits = [edit for edit in edits if edit.key not in Options.model_fields]
    video, trace = (Path(name) if name else None for name in (options.video, options.trace))
    check_targets(video, trace)
    if "video_episodes" in options.model_fields_set and not video:
        warn("video_episodes has no effect without video=FILE.")
    checkpoint, folder = open_checkpoint(path, options.checkpoint)
    stored, changed = folder.config_from(checkpoint.config), [key for edit in edits for key in edit.leaves]
    config = parse_run(changed_config(_without_eval_overrides(stored, changed), edits, folder.path))
    refuse_changes(stored, config, ON_EVAL, "eval")
    for key in changed:
        if config.runs and key.startswith("eval."):
            raise InputError(f"{key} has no effect on prediction: its error is computed exactly.")
        if any(overlap(key, f"env.{name}") for name in config.env.training_keys):
            raise InputError(f"{key} is for training: evaluation uses the standard rewards and no curriculum.")
    # The device that trained the run may not be on this machine.
    config = config.model_copy(update={"device": config.device if "device" in changed else "cpu", "init_from": None})
    recording = Recording(options.video_episodes if video else 0, keep_steps=trace is not None)
    try:
        with running(config) as family:
            metrics = family.evaluate(config, checkpoint.trainer, recording if video or trace else None)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise RunError(f"The evaluation failed. {explain_in_place(error)}") from error
    samples = config.runs or config.eval.episodes
    print(f"Step {checkpoint.step:,}, over {samples:,} {'runs' if config.runs else 'episodes'}:")
    _print_intervals(metrics, samples)
    if video:
        write_video(video, recording)
        print(f"Video: {pasteable(video)}")
    if trace:
        write_trace(trace, recording)
        print(f"Trace: {pasteable(trace)}")
    return 0


def _print_intervals(metrics: Metrics, samples: int) -> None:
    from scipy.special import stdtrit

    for name in metric_names(metrics):
        mean, stderr = metrics[f"{name}_mean"], metrics.get(f"{name}_stderr", math.nan)
        line = f"  {name} {plus_minus(mean, stderr, digits=6)}"
        if math.isfinite(stderr):
            reach = stderr * stdtrit(samples - 1, 0.975)
            line += f" (95% interval {mean - reach:.4g} to {mean + reach:.4g})"
        print(line)
