"""What ends a run: its steps, `stop.target` or `stop.seconds`."""

import statistics
from typing import Any

from rlrun.config.run import RunConfig
from rlrun.core.results import COMPLETE
from rlrun.core.types import Metrics


def limits_of(config: RunConfig) -> dict[str, Any]:
    return {"steps": config.steps, "stop.target": config.stop.target, "stop.seconds": config.stop.seconds}


def has_ended(summary: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """Whether the run is complete under the limits among the `wanted` keys."""
    had = {"steps": summary.get("steps"), "stop.target": None, "stop.seconds": None} | summary.get("limits", {})
    return summary.get("status") in COMPLETE and all(wanted.get(key, value) == value for key, value in had.items())


def reached_target(config: RunConfig, rows: list[Metrics], column: str, maximize: bool) -> bool:
    """In interleaved mode a row is one episode, so the mean of the last `eval.episodes` counts."""
    count, target = config.eval.episodes if config.eval_mode == "interleaved" else 1, config.stop.target
    if target is None or len(rows) < count:
        return False
    score = statistics.fmean(row[column] for row in rows[-count:])
    return score >= target if maximize else score <= target
