"""metrics.csv, episodes.csv and the TensorBoard log."""

import csv
import math
import os
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from rlrun.core.errors import InputError, warn
from rlrun.core.files import csv_lines, read_text, sync, write_csv
from rlrun.core.types import Metrics


class MetricsFile:
    def __init__(self, path: Path, metric: str, rows: list[Metrics]) -> None:
        self._path, self.rows = path, rows
        self._columns = ["step", "seconds", f"{metric}_mean", f"{metric}_stderr"]
        self._rewrite()

    def _rewrite(self) -> None:
        self._columns = list(dict.fromkeys(self._columns + [name for row in self.rows for name in row]))
        write_csv(self._path, self.rows, self._columns)

    def add(self, row: Metrics) -> None:
        self.rows.append(row)
        if row.keys() <= set(self._columns):
            with self._path.open("a", encoding="utf-8", newline="") as file:
                file.write(csv_lines([[row.get(column) for column in self._columns]]))
        else:
            self._rewrite()


class EpisodesFile:
    """episodes.csv. It is only appended to; a checkpoint holds its length, and a resume cuts it back to that."""

    def __init__(self, path: Path, columns: Sequence[str], kept: int) -> None:
        self._path, self._columns, self.count = path, columns, 0
        self._is_synced = True
        if not columns:
            return
        with path.open("ab+") as file:
            file.seek(0)
            # A last line without its end was torn by a kill.
            lengths = [len(line) for line in islice(file, kept + 1) if line.endswith(b"\n")]
            file.truncate(sum(lengths))
            if not lengths:
                file.write(csv_lines([columns]).encode())
        self.count = max(0, len(lengths) - 1)
        if self.count < kept:
            warn(f"{path} has lost {kept - self.count:,} of its rows.")

    def add(self, rows: list[Metrics]) -> None:
        if rows and self._columns:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                file.write(csv_lines([row.get(column) for column in self._columns] for row in rows))
            self.count, self._is_synced = self.count + len(rows), False

    def sync(self) -> None:
        """Before a checkpoint that counts these rows."""
        if not self._is_synced:
            sync(self._path)
            self._is_synced = True


def read_metrics(path: Path) -> list[Metrics]:
    """A last line without its end was torn by a kill, and is left out."""
    reader = csv.DictReader(read_text(path).split("\n")[:-1] if path.is_file() else [])
    try:
        return [{name: float(cell or math.nan) for name, cell in row.items()} for row in reader]
    except (TypeError, ValueError) as error:
        raise InputError(f"{path}, line {reader.line_num}: expected one number for each column.") from error


class TensorBoardLog:
    """Writes events as they come. TensorBoard's own writer adds a thread that would hide a full disk."""

    def __init__(self, folder: Path, first_step: int) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.record_writer import RecordWriter

        folder.mkdir(exist_ok=True)
        self._event = Event
        self._writer = RecordWriter((folder / f"events.out.tfevents.{time.time_ns()}.{os.getpid()}").open("wb"))
        self._write(Event(file_version="brain.Event:2"))
        # Tells TensorBoard to drop what a killed run logged after its last checkpoint.
        self._write(Event(step=first_step, session_log=SessionLog(status=SessionLog.START)))

    def _write(self, event: Any) -> None:
        event.wall_time = time.time()
        self._writer.write(event.SerializeToString())
        self._writer.flush()

    def add(self, section: str, step: int, values: Metrics) -> None:
        event = self._event(step=step)
        for name, value in values.items():
            if math.isfinite(value):
                event.summary.value.add(tag=f"{section}/{name}", simple_value=value)
        if event.summary.value:
            self._write(event)

    def close(self) -> None:
        self._writer.close()
