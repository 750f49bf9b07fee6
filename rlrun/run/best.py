"""The best checkpoint. A fast learner improves many times a second, and writing each would outweigh learning."""

import copy
import math
import time
from dataclasses import replace

from rlrun.run.checkpoints import Checkpoint, Checkpoints

SECONDS_BETWEEN_WRITES = 2.0


class BestCheckpoint:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._written_at = -math.inf
        self._waiting: Checkpoint | None = None

    def replace_with(self, checkpoint: Checkpoint) -> None:
        # Its arrays and rows are the live ones.
        self._waiting = replace(checkpoint, rows=list(checkpoint.rows), trainer=copy.deepcopy(checkpoint.trainer))
        self.write_if_due()

    def write_if_due(self) -> None:
        if time.monotonic() - self._written_at >= SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> None:
        """Call before any later checkpoint is saved: a run resumed from that one will not meet this again."""
        waiting = self._waiting
        self._waiting = None
        if waiting:
            self._checkpoints.save_best(waiting)
            self._written_at = time.monotonic()
