"""metrics.csv and episodes.csv."""

import csv
import math
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

from rlrun.core.errors import InputError, warn
from rlrun.core.files import csv_lines, read_text, sync, write_csv
from rlrun.core.types import Metrics


class MetricsFile:
    def __init__(self, path: Path, metric: str, rows: list[Metrics]) -> None:
        """It adds to `rows` too."""
        self._path = path
        self._rows = rows
        self._columns = ["step", "seconds", f"{metric}_mean", f"{metric}_stderr"]
        self._rewrite()

    def _rewrite(self) -> None:
        self._columns = list(dict.fromkeys(self._columns + [name for row in self._rows for name in row]))
        write_csv(self._path, self._rows, self._columns)

    def add(self, row: Metrics) -> None:
        self._rows.append(row)
        if row.keys() <= set(self._columns):
            with self._path.open("a", encoding="utf-8", newline="") as file:
                file.write(csv_lines([[row.get(column) for column in self._columns]]))
        else:
            self._rewrite()


class EpisodesFile:
    """episodes.csv. It is only appended to; a checkpoint holds its length, and a resume cuts it back to that."""

    def __init__(self, path: Path, columns: Sequence[str], kept: int) -> None:
        self._path = path
        self._columns = columns
        self.count = 0
        if not columns:
            return
        with path.open("ab+") as file:
            file.seek(0)
            # A last line without its end was torn by a kill.
            header = file.readline()
            lengths = [len(line) for line in chain([header], islice(file, kept)) if line.endswith(b"\n")]
            file.truncate(sum(lengths))
            if not lengths:
                file.write(csv_lines([columns]).encode())
            else:
                # A run that an earlier release began may have had fewer.
                self._columns = columns[: len(next(csv.reader([header.decode(errors="replace")])))]
        self.count = max(0, len(lengths) - 1)
        if self.count < kept:
            warn(f"{path} has lost {kept - self.count:,} of its rows.")

    def add(self, rows: list[Metrics]) -> None:
        if rows and self._columns:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                file.write(csv_lines([row.get(column) for column in self._columns] for row in rows))
            self.count += len(rows)

    def sync(self) -> None:
        """Before a checkpoint that counts these rows."""
        if self.count:
            sync(self._path)


def read_metrics(path: Path) -> list[Metrics]:
    """A last line without its end was torn by a kill, and is left out."""
    reader = csv.DictReader(read_text(path).split("\n")[:-1] if path.is_file() else [])
    try:
        return [{name: float(cell or math.nan) for name, cell in row.items()} for row in reader]
    except (TypeError, ValueError) as error:
        raise InputError(f"{path}, line {reader.line_num}: expected one number for each column.") from error
