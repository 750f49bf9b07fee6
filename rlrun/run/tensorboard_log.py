"""A run's events for TensorBoard.

TensorBoard's own writer adds a thread that would hide a full disk, and takes a third of a second to import.
"""

import math
import os
import time
from pathlib import Path

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from rlrun.core.types import Metrics

_MASK = 0xA282EAD8


def _with_checksum(data: bytes) -> bytes:
    """The TFRecord format rotates each CRC-32C by 15 bits, and adds a constant."""
    crc: int = google_crc32c.value(data)
    return data + (((crc >> 15 | crc << 17) + _MASK) % 2**32).to_bytes(4, "little")


class TensorBoardLog:
    def __init__(self, folder: Path, first_step: int) -> None:
        folder.mkdir(exist_ok=True)
        self._file = (folder / f"events.out.tfevents.{time.time_ns()}.{os.getpid()}").open("wb")
        self._write(Event(file_version="brain.Event:2"))
        # Tells TensorBoard to drop what a killed run logged after its last checkpoint.
        self._write(Event(step=first_step, session_log=SessionLog(status=SessionLog.START)))

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        record = event.SerializeToString()
        self._file.write(_with_checksum(len(record).to_bytes(8, "little")) + _with_checksum(record))
        self._file.flush()

    def add(self, section: str, step: int, values: Metrics) -> None:
        event = Event(step=step)
        for name, value in values.items():
            if math.isfinite(value):
                event.summary.value.add(tag=f"{section}/{name}", simple_value=value)
        if event.summary.value:
            self._write(event)

    def close(self) -> None:
        self._file.close()
