"""A run's events for TensorBoard. Its `EventFileWriter` adds a thread, which would hide a full disk."""

import math
import os
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from rlrun.core.types import Metrics


class TensorBoardLog:
    def __init__(self, folder: Path, first_step: int) -> None:
        folder.mkdir(exist_ok=True)
        path = folder / f"events.out.tfevents.{time.time_ns()}.{os.getpid()}"
        self._writer = RecordWriter(path.open("wb"))
        self._write(Event(file_version="brain.Event:2"))
        # Tells TensorBoard to drop what a killed run logged after its last checkpoint.
        self._write(Event(step=first_step, session_log=SessionLog(status=SessionLog.START)))

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        self._writer.write(event.SerializeToString())
        self._writer.flush()

    def add(self, section: str, step: int, values: Metrics) -> None:
        event = Event(step=step)
        for name, value in values.items():
            if math.isfinite(value):
                event.summary.value.add(tag=f"{section}/{name}", simple_value=value)
        if event.summary.value:
            self._write(event)

    def close(self) -> None:
        self._writer.close()
