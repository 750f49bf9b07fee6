"""Pausing a run part of the way, so that a sweep can judge it. It goes on later as if it had never paused."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.files import read_json, write_json
from rlrun.core.types import Array

_ORDER = ".pause"
_SCORES = "pauses.json"


class Pause(NamedTuple):
    share: float
    """Of the run's budget."""
    steps: int
    seconds: float | None

    @classmethod
    def at(cls, share: float, config: RunConfig) -> "Pause":
        seconds = config.stop.seconds
        return cls(share, max(1, round(share * config.steps)), seconds and share * seconds)

    def is_due(self, step: int, train_seconds: float) -> bool:
        return step >= self.steps or train_seconds >= (self.seconds or math.inf)


def order_pause(run: Path, pause: Pause | None) -> None:
    """Through a file, which reaches the job under any launcher."""
    if pause:
        write_json(run / _ORDER, pause._asdict())
    else:
        (run / _ORDER).unlink(missing_ok=True)


def ordered_pause(run: Path) -> Pause | None:
    return Pause(**read_json(run / _ORDER)) if (run / _ORDER).is_file() else None


def _stored(run: Path) -> dict[str, dict[str, list[float | None]]]:
    return dict(read_json(run / _SCORES)) if (run / _SCORES).is_file() else {}


def scores_at_pauses(run: Path) -> dict[float, dict[str, Array]]:
    """By share of the budget: each setting's `auc` up to there, and its score there as `final`."""
    return {
        float(share): {name: np.array(values, float) for name, values in scores.items()}
        for share, scores in _stored(run).items()
    }


def note_pause(run: Path, pause: Pause, scores: Mapping[str, Array]) -> None:
    listed = {name: values.tolist() for name, values in scores.items()}
    write_json(run / _SCORES, _stored(run) | {str(pause.share): listed})
