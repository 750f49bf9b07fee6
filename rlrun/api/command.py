"""Running a command for a caller in Python.

It runs in a process of its own. So it gives the command line's numbers, any mix of frameworks is safe,
and the caller's signals, logging, folder and Hydra are never touched.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from rlrun.core.caller import DEFINITIONS, FACTS, VARIABLE, told_to_caller
from rlrun.core.errors import InputError, RunError, explain, warn
from rlrun.core.files import read_text
from rlrun.core.imports import is_installed

_FLAGS = ("--config-dir", "-cd", "--config-name", "-cn")
_PROGRESS = re.compile(r"[\d,]+/[\d,]+ \w+")


def _checked(overrides: Iterable[object], function: str) -> list[str]:
    words: list[str] = []
    for word in overrides:
        is_folder = bool(words) and words[-1] in _FLAGS
        word = os.fspath(word) if is_folder and isinstance(word, os.PathLike) else word
        if not isinstance(word, str) or "\0" in word:
            raise InputError(f'Each override is a string of its own, as in rlrun.{function}("agent=td"), not {word!r}.')
        is_override = ("=" in word or word.startswith("~")) and not word.startswith("-")
        if not (is_override or is_folder or word.partition("=")[0] in _FLAGS):
            raise InputError(f"rlrun.{function} takes KEY=VALUE, --config-dir and --config-name, not {word!r}.")
        words.append(word)
    return words


def _definitions(text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """What `text` names that a new process could not import."""
    main, registry = sys.modules["__main__"], getattr(sys.modules.get("gymnasium"), "registry", {})
    in_main = {name: getattr(main, name) for name in re.findall(r"__main__[:.](\w+)", text) if hasattr(main, name)}
    named = (word for word in re.findall(r"(?<![\w:/.-])[\w/.-]+", text) if word in registry)
    specs = {name: registry[name] for name in named if not str(registry[name].entry_point).startswith("gymnasium.")}
    for spec in specs.values():
        if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
            in_main |= _definitions(spec.entry_point)[0]
    return in_main, specs


def config_text(folder: Path) -> str:
    from rlrun.core.results import CONFIG, SWEEP_PLAN

    return " ".join(read_text(folder / name) for name in (CONFIG, SWEEP_PLAN) if (folder / name).is_file())


def _hand_down(folder: Path, function: str, text: str) -> None:
    own = [Path(entry).absolute() for entry in sys.path]
    # IPython adds a folder of its own, called extensions.
    folders = [str(path) for path in own if path.is_dir() and not is_installed(path) and path.name != "extensions"]
    (folder / FACTS).write_text(json.dumps({"function": function, "folders": folders}))
    in_main, specs = _definitions(text)
    if names := ", ".join([*in_main, *specs]):
        import cloudpickle

        try:
            (folder / DEFINITIONS).write_bytes(cloudpickle.dumps((in_main, specs)))
        except Exception as error:
            raise InputError(f"{names} cannot be sent to the run. Put it in a module. {explain(error)}") from error
        warn(
            f"Only this program defines {names}, so only it can resume the run. To keep it, name a module: MODULE:NAME."
        )


class _Relay(threading.Thread):
    """Shows a pipe's lines, and keeps the last."""

    def __init__(self, pipe: IO[str] | None, show: Callable[[str], None]) -> None:
        super().__init__(daemon=True)
        self._pipe, self._show, self.last_line = pipe or list[str](), show, ""
        self.start()

    def run(self) -> None:
        for line in self._pipe:
            self.last_line = line
            with suppress(OSError, ValueError):
                self._show(line)


class _Screen:
    """Where a line can be rewritten, progress takes one line."""

    def __init__(self) -> None:
        self._rewrites, self._width = "ipykernel" in sys.modules or sys.stdout.isatty(), 0

    def show(self, line: str) -> None:
        text, stays = line.rstrip("\n"), self._rewrites and bool(_PROGRESS.match(line))
        print(("\r" if self._width else "") + text.ljust(self._width), end="" if stays else "\n", flush=True)
        self._width = len(text) * stays


def _wait(process: "subprocess.Popen[str]") -> None:
    try:
        process.wait()
    except KeyboardInterrupt:
        process.send_signal(signal.SIGINT)
        try:
            process.wait()
        finally:
            process.kill()
        raise


def call(function: str, command: Sequence[str], overrides: Iterable[object], stored_text: str = "") -> Path:
    """Gives the folder of the run or the sweep. A sweep in which some jobs failed is still a result."""
    words = [*command, *_checked(overrides, function)]
    with tempfile.TemporaryDirectory() as handed:
        _hand_down(Path(handed), function, " ".join([*words, stored_text]))
        # Its input is a lifeline: if this process dies, the command saves and stops.
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "rlrun", *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {VARIABLE: handed, "PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"},
            encoding="utf-8",
            errors="surrogateescape",
        ) as process:
            out = _Relay(process.stdout, _Screen().show)
            err = _Relay(process.stderr, lambda line: print(line, end="", file=sys.stderr))
            try:
                _wait(process)
            finally:
                out.join(5)
                err.join(5)
        outcome, status = told_to_caller(Path(handed)), process.returncode
    if "folder" in outcome and "error" not in outcome and status in (0, 1):
        return Path(outcome["folder"])
    if status == 128 + signal.SIGINT:
        raise KeyboardInterrupt
    cause = outcome.get("error") or f"The command ended with status {status}. {err.last_line}".strip()
    if status == 2:
        raise InputError(cause)
    raise RunError(f"{cause}\nFolder: {outcome['folder']}" if "folder" in outcome else cause)
