"""Which settings may change once a run has begun."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from rlrun.config.run import RunConfig
from rlrun.config.tree import differing_keys, flatten
from rlrun.core.environment import MACHINE_VARIABLES
from rlrun.core.errors import InputError

ON_RESUME = ("steps", "eval.*", "checkpoint.*", "log_every", "device", "threads", "import_path")
ON_EVAL = ("eval.episodes", "eval.seed", "eval.deterministic", "env.*", "env_set.*", "device", "threads", "import_path")


def refuse_changes(before: RunConfig, after: RunConfig, allowed: Sequence[str], command: str) -> None:
    old, new = flatten(before.plain()), flatten(after.plain())
    for key in differing_keys(new, old):
        if not any(fnmatchcase(key, pattern) for pattern in (*allowed, *MACHINE_VARIABLES)):
            raise InputError(
                f"{key} cannot change in `rlrun {command}`: the run has {key}={old.get(key)}. "
                f"These can: {', '.join(allowed)}. A new run can start from this one's weights with init_from=."
            )
