"""The best checkpoint. A fast learner improves many times a second, and writing each would outweigh learning."""

import copy
import math
import time
from dataclasses import replace

from rlrun.run.checkpoints import Checkpoint, Checkpoints

SECONDS_BETWEEN_WRITES = 2.0


class BestCheckpoint:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints, self._written_at = checkpoints, -math.inf
        self._waiting: Checkpoint | None = None

    @property
    def _is_due(self) -> bool:
        return time.monotonic() - self._written_at >= SECONDS_BETWEEN_WRITES

    def replace_with(self, checkpoint: Checkpoint) -> None:
        if self._is_due:
            self._waiting = checkpoint
            self.write()
        else:
            # Its arrays and rows are the live ones.
            self._waiting = replace(checkpoint, rows=list(checkpoint.rows), trainer=copy.deepcopy(checkpoint.trainer))

    def write_if_due(self) -> None:
        if self._is_due:
            self.write()

    def write(self) -> None:
        """Call before any later checkpoint is saved: a run resumed from that one will not meet this again."""
        waiting, self._waiting = self._waiting, None
        if waiting:
            self._checkpoints.save_best(waiting)
            self._written_at = time.monotonic()
