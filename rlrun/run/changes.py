"""Which settings may change once a run has begun."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from rlrun.config.run import RunConfig
from rlrun.config.tree import differing_keys, flatten
from rlrun.core.environment import MACHINE_VARIABLES
from rlrun.core.errors import InputError
from rlrun.core.results import COMPLETE
from rlrun.core.terminal import pasteable
from rlrun.run.folder import RunFolder
from rlrun.run.stopping import trains_further

_ANYWHERE = ("eval.episodes", "eval.seed", "eval.deterministic", "device", "threads", "import_path")
ON_RESUME = (
    *("steps", "episodes", "stop.*", "label", "tracker", "checkpoint.*", "log_every"),
    *("eval.mode", "eval.every", "eval.pace", "env.isolate", "eval.env.isolate", *_ANYWHERE),
    # A run that an earlier release began may have to say what its log or its metrics mean.
    *("env.decimal", "env.uneven_rows", "env.missing_metrics", "env.missing_metrics.*"),
)
MEASURING = ("eval.episodes", "eval.seed", "eval.deterministic", "eval.mode")
"""With another value of one of these, an evaluation's score cannot be compared with earlier ones."""
ON_EVAL = (
    *("env.*", "eval.env.*", "env_set.*", "eval.lesion", "eval.push", "eval.push.*"),
    *("eval.opponents", "eval.opponents.*", *_ANYWHERE),
)


def refuse_changes(before: RunConfig, after: RunConfig, allowed: Sequence[str], command: str) -> None:
    old, new = flatten(before.shown()), flatten(after.shown())
    for key in differing_keys(new, old):
        if not any(fnmatchcase(key, pattern) for pattern in (*allowed, *MACHINE_VARIABLES)):
            raise InputError(
                f"{key} cannot change in `rlrun {command}`: the run has {key}={old.get(key)}. "
                f"These can: {', '.join(allowed)}. A new run can start from this one's weights with init_from=."
            )


def changes_to_evaluation(before: RunConfig, after: RunConfig) -> list[str]:
    def measuring(config: RunConfig) -> dict[str, object]:
        # Turning evaluation off makes no new score.
        mode = before.eval_mode if after.eval_mode == "off" else config.eval_mode
        return flatten(config.plain()) | {"eval.seed": config.eval_seed, "eval.mode": mode}

    return [key for key in differing_keys(measuring(before), measuring(after)) if key in MEASURING]


def refuse_resume(folder: RunFolder, before: RunConfig, after: RunConfig) -> None:
    """What a run, or a sweep's job, cannot be resumed with."""
    refuse_changes(before, after, ON_RESUME, "resume")
    summary = folder.summary()
    is_complete = summary.get("status") in COMPLETE
    saved = folder.checkpoints.latest_step()
    reached = summary["steps"] if is_complete else saved or 0
    if after.steps < reached:
        raise InputError(f"{after.unit}={after.steps} is behind {pasteable(folder.path)}, which is at step {reached}.")
    if not trains_further(summary, after):
        if keys := changes_to_evaluation(before, after):
            raise InputError(
                f"{keys[0]} would not change the scores of a run that has finished. "
                f"Use it with `rlrun eval`, or extend the run with {after.unit}=."
            )
    elif is_complete and saved is None and not folder.settings():
        raise InputError(
            f"{folder.path} has no checkpoint to go on from, and training it again would replace its results. "
            "`rlrun rerun` trains it in a new folder."
        )
