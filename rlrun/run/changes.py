"""Which settings may change once a run has begun."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from rlrun.config.run import RunConfig
from rlrun.config.tree import differing_keys, flatten
from rlrun.core.environment import MACHINE_VARIABLES
from rlrun.core.errors import InputError

_ANYWHERE = ("eval.episodes", "eval.seed", "eval.deterministic", "device", "threads", "import_path")
# What an evaluation measures stays, since the best checkpoint was chosen by it.
ON_RESUME = (
    *(
        "steps",
        "episodes",
        "label",
        "tracker",
        "stop.*",
        "checkpoint.*",
        "log_every",
        "eval.mode",
        "eval.every",
        "eval.pace",
    ),
    *(*_ANYWHERE, "env.isolate", "eval.env.isolate"),
)
ON_EVAL = ("env.*", "eval.env.*", "env_set.*", *_ANYWHERE)


def refuse_changes(before: RunConfig, after: RunConfig, allowed: Sequence[str], command: str) -> None:
    old, new = flatten(before.plain()), flatten(after.plain())
    for key in differing_keys(new, old):
        if not any(fnmatchcase(key, pattern) for pattern in (*allowed, *MACHINE_VARIABLES)):
            raise InputError(
                f"{key} cannot change in `rlrun {command}`: the run has {key}={old.get(key)}. "
                f"These can: {', '.join(allowed)}. A new run can start from this one's weights with init_from=."
            )
