"""Names in a run's results that trainers, sweeps and reports must agree on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

COMPLETE = ("finished", "diverged")
"""The statuses of a run that has nothing left to do."""
SCORES = ("auc", "auc_stderr", "final", "final_stderr")
CURVES = "curves.npz"


def task_name(env: str, settings: Mapping[str, Any]) -> str:
    """Scores are compared only within a task. `env` is the group's choice, and `settings` are by dotted key."""
    registered = settings.get("env.id") if env in ("gym", "pettingzoo") else None
    return str(registered or Path(settings.get("env.path") or "").name or env)
