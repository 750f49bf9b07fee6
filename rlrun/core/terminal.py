"""What people see: figures, paths that can be pasted back, and progress."""

import errno
import io
import math
import os
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from rlrun.core.caller import caller

_SECONDS_BETWEEN_LINES = 10.0


class _IgnoreBrokenPipe(io.FileIO):
    """Once its reader or its terminal is gone, it drops what it is given."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            return len(data)


def make_output_harmless() -> None:
    """Neither a closed pipe nor a narrow locale may fail a run."""
    for name in ("stdout", "stderr"):
        if stream := getattr(sys, name):
            errors = "surrogateescape" if stream.encoding.lower() == "utf-8" else "backslashreplace"
            raw = _IgnoreBrokenPipe(stream.fileno(), "w", closefd=False)
            setattr(sys, name, io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, errors, line_buffering=True))


def pasteable(path: Path) -> str:
    """Quoted for the shell, and relative if it is below the working folder."""
    if path.is_absolute() and path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


def plus_minus(mean: float | None, stderr: float | None, digits: int = 4) -> str:
    if mean is None or math.isnan(mean):
        return "-"
    if stderr is None or not math.isfinite(stderr):
        return f"{mean:.{digits}g}"
    # Rounding alone gives equal samples a standard error of about 1e-16 of their mean.
    return f"{mean:.{digits}g} ± {stderr if stderr > 1e-14 * abs(mean) else 0:.3g}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Plain columns that never wrap or cut, so that they can be piped."""
    widths = [max(len(row[column]) for row in [header, *rows]) for column in range(len(header))]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in [header, *rows])
    print("\n".join(line.rstrip() for line in lines))


class Progress:
    """A bar on a terminal, and plain lines elsewhere."""

    def __init__(self, total: float, unit: str) -> None:
        self._total, self._unit = total, unit
        self._start: tuple[float, float] | None = None
        # A caller in Python shows each line in place of the last.
        self._pause = 1.0 if caller() else _SECONDS_BETWEEN_LINES
        self._last_line = time.monotonic() - self._pause * bool(caller())
        self._bar: Any = None

    def __enter__(self) -> Self:
        if sys.stdout.isatty():
            from rich import progress

            text = progress.TextColumn("{task.description}", markup=False)
            self._bar = progress.Progress(progress.BarColumn(16), text, refresh_per_second=3, transient=True)
            self._task = self._bar.add_task("starting", total=self._total)
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, done: float, note: str, news: bool = False) -> None:
        """Without a terminal, `news` gets a line unless the last was within a second."""
        now = time.monotonic()
        self._start = started, first = self._start or (now, done)
        parts = [f"{int(done):,}/{int(self._total):,} {self._unit}"]
        if done > first and now > started:
            speed = (done - first) / (now - started)
            parts += [f"{speed:,.{0 if speed >= 10 else 2}f}/s", f"{clock((self._total - done) / speed)} left"]
        text = "  ".join([*parts, note]).rstrip()
        if self._bar:
            self._bar.update(self._task, completed=done, description=text)
        elif now - self._last_line >= (1.0 if news else self._pause):
            self._last_line = now
            print(text, flush=True)
