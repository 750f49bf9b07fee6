"""What ends a run: its steps, `stop.target` or `stop.seconds`."""

import math
import statistics
from typing import Any

from rlrun.config.run import RunConfig
from rlrun.core.results import COMPLETE
from rlrun.run.evaluations import Evaluations


def limits_of(config: RunConfig) -> dict[str, Any]:
    return {"steps": config.steps, "stop.target": config.stop.target, "stop.seconds": config.stop.seconds}


def has_ended(summary: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """Whether the run is complete under the limits among the `wanted` keys."""
    if summary.get("status") not in COMPLETE:
        return False
    return all(wanted.get(key, value) == value for key, value in summary["limits"].items())


def trains_further(summary: dict[str, Any], config: RunConfig) -> bool:
    if summary.get("status") not in COMPLETE:
        return True
    return config.steps > summary["steps"] and not has_ended(summary, limits_of(config))


def _reached_target(config: RunConfig, evaluations: Evaluations) -> bool:
    """In interleaved mode a row is one episode, so the mean of the last `eval.episodes` counts."""
    count = config.eval.episodes if config.eval_mode == "interleaved" else 1
    target = config.stop.target
    if target is None or len(evaluations.rows) - evaluations.comparable_from < count:
        return False
    score = statistics.fmean(row[f"{evaluations.metric}_mean"] for row in evaluations.rows[-count:])
    return score >= target if evaluations.maximize else score <= target


def limit_reached(config: RunConfig, evaluations: Evaluations, step: int, train_seconds: float) -> str | None:
    if _reached_target(config, evaluations):
        return "target"
    if step >= config.steps:
        return "steps"
    return "seconds" if train_seconds >= (config.stop.seconds or math.inf) else None
