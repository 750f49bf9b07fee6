"""Which code made a run: its command, its git commit, the uncommitted diff, and the user's own modules.

No environment variable is kept. Each start or resume with other code adds a version, in a numbered folder.
"""

import hashlib
import inspect
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from rlrun.config.run import RunConfig
from rlrun.config.tree import texts
from rlrun.core.errors import warn
from rlrun.core.files import read_json, write_json
from rlrun.core.imports import is_installed

LARGEST_FILE, MOST_MODULES = 2**20, 500
_FOLDER, _INDEX = "record", "record.json"


def _git(folder: str, *arguments: str) -> bytes | None:
    """Up to one byte past the size limit; None without git, or without a repository."""
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with suppress(OSError), subprocess.Popen(command, stdout=subprocess.PIPE, **quiet) as git:
        assert git.stdout
        output = git.stdout.read(LARGEST_FILE + 1)
        if len(output) > LARGEST_FILE:
            git.kill()
        return output if len(output) > LARGEST_FILE or git.wait() == 0 else None
    return None


def _named_modules(config: RunConfig) -> Iterator[tuple[str, Any]]:
    """Found without running them, since an isolated env's are imported only in its own process."""
    if not any(getattr(env, "isolate", False) for env in (config.env, config.eval_env)):
        return
    finder = ModuleFinder([folder for folder in (*sys.path, *config.import_path) if not is_installed(Path(folder))])
    for _, text in texts([config.env.plain(), config.eval.env]):
        if named := re.match(r"([A-Za-z_][\w.]*)[:.]", text):
            with suppress(ImportError, SyntaxError, OSError, AttributeError):
                finder.import_hook(named[1])
    yield from finder.modules.items()


def _users_files(config: RunConfig) -> dict[str, Path]:
    """By their places on the import path."""
    files, modules = {}, [*_named_modules(config), *sys.modules.copy().items()]
    tops = {name: inspect.getattr_static(module, "__file__", None) for name, module in modules if "." not in name}
    own = {name for name, file in tops.items() if not (isinstance(file, str) and is_installed(Path(file)))}
    for name, module in modules:
        # This way of asking wakes no lazy module.
        file = inspect.getattr_static(module, "__file__", None) if name.partition(".")[0] in own else None
        if (
            isinstance(file, str)
            and file.endswith(".py")
            and not name.startswith("__")
            and not is_installed(Path(file))
        ):
            files[name.replace(".", "/") + ("/__init__.py" if file.endswith("__init__.py") else ".py")] = Path(file)
    return dict(list(files.items())[:MOST_MODULES])


def note_command(run: Path, command: str, working_folder: str) -> None:
    (run / _FOLDER).mkdir(exist_ok=True)
    index = {"command": command, "working_folder": working_folder or str(Path.cwd()), "versions": []}
    write_json(run / _FOLDER / _INDEX, index)


class Record:
    def __init__(self, run: Path) -> None:
        self._folder = run / _FOLDER
        path = self._folder / _INDEX
        self._index: dict[str, Any] = (
            read_json(path) if path.is_file() else {"working_folder": str(Path.cwd()), "versions": []}
        )
        self.versions: list[dict[str, Any]] = self._index["versions"]

    @property
    def working_folder(self) -> str:
        return str(self._index["working_folder"])

    @property
    def summary(self) -> dict[str, Any]:
        """The command, and the state of the repository at the start."""
        first = next(iter(self.versions), {})
        known = {"command": self._index.get("command"), "git": first.get("git")}
        return {key: value for key, value in known.items() if value}

    def _state_of_git(self, files: list[Path]) -> tuple[dict[str, Any] | None, bytes]:
        folder = self.working_folder
        if not (found := _git(folder, "rev-parse", "--show-toplevel", "HEAD")):
            return None, b""
        top, _, commit = found.decode(errors="surrogateescape").strip().rpartition("\n")
        diff = (
            _git(
                top,
                "diff",
                "--no-ext-diff",
                "--no-textconv",
                "--no-color",
                "--src-prefix=a/",
                "--dst-prefix=b/",
                "HEAD",
            )
            or b""
        )
        # Other files that git does not track, such as results, do not make the code differ from its commit.
        inside = [str(file.resolve()) for file in files if file.resolve().is_relative_to(top)]
        untracked = inside and _git(top, "--literal-pathspecs", "ls-files", "--others", "--", *inside)
        return {"commit": commit, "dirty": bool(diff or untracked)}, diff

    def _keep(self, sources: dict[str, bytes]) -> None:
        for name, source in sources.items():
            copy = self._folder / str(len(self.versions) - 1) / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source)
        write_json(self._folder / _INDEX, self._index)

    def note_code(self, config: RunConfig, step: int) -> list[str]:
        """At a start or a resume. Gives a note for the summary if the user's code has changed, and warns of it."""
        versions, files = self.versions, _users_files(config)
        sources, (git, diff) = _read(files), self._state_of_git(list(files.values()))
        known = versions[-1]["modules"] if versions else {}
        version: dict[str, Any] = {"from_step": step, "git": git, "diff": _digest(diff) if diff else None}
        changed = [name for name, source in sources.items() if known.get(name, _digest(source)) != _digest(source)]
        if changed or not versions or any(versions[-1][key] != version[key] for key in ("git", "diff")):
            versions.append(version | {"modules": {}, "diff_left_out": len(diff) > LARGEST_FILE})
            self._folder.mkdir(exist_ok=True)
            self._keep({"uncommitted.diff": diff} if 0 < len(diff) <= LARGEST_FILE else {})
        self.note_imports(config)
        if not changed:
            return []
        note = f"Your code has changed since step {versions[-2]['from_step']:,}: {', '.join(changed)}."
        warn(f"{note} From step {step:,} the run uses the new code; {self._folder} keeps both.")
        return [f"{note} The new code ran from step {step:,}."]

    def note_imports(self, config: RunConfig) -> None:
        """Those that the latest version lacks, such as what an env imports as it plays."""
        known = self.versions[-1]["modules"]
        if sources := _read({name: path for name, path in _users_files(config).items() if name not in known}):
            known |= {name: _digest(source) for name, source in sources.items()}
            self._keep({f"code/{name}": source for name, source in sources.items() if len(source) <= LARGEST_FILE})


def changed_modules(runs: Iterable[Path]) -> list[str]:
    """Those that were not the same throughout these runs."""
    digests: dict[str, set[str]] = {}
    for version in (version for run in runs for version in Record(run).versions):
        for name, digest in version["modules"].items():
            digests.setdefault(name, set()).add(digest)
    return [name for name, own in digests.items() if len(own) > 1]


def _read(files: dict[str, Path]) -> dict[str, bytes]:
    return {name: path.read_bytes() for name, path in files.items() if path.is_file()}


def _digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()
