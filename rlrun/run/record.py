"""Which code made a run: its command, its git commit, and the user's own modules with their uncommitted changes.

Each start or resume with other code adds a version, in a numbered folder.
"""

import hashlib
import inspect
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rlrun.config.run import RunConfig
from rlrun.core.errors import warn
from rlrun.core.files import read_json, write_json
from rlrun.core.imports import is_installed, is_recorded
from rlrun.core.secrets import public_command, scrubbed_bytes
from rlrun.migrations.runs import upgraded_record
from rlrun.run.fingerprint import find_file, fingerprint, used_code
from rlrun.run.origin import Origin
from rlrun.run.repository import LARGEST_OUTPUT, commit_of, ignored

LARGEST_FILE, MOST_MODULES = 2**20, 500
_FOLDER, _INDEX = "record", "record.json"
_RLRUN = Path(__file__).parent.parent
_OWN_CODE = (_RLRUN, _RLRUN.with_name("conf"))
"""In a clone, rlrun itself may have been edited."""


def code_names(config: RunConfig) -> dict[str, Any]:
    """The values that may name the user's code, by what that code is for. A rule has a digest of its own."""
    agent = config.agent.plain()
    agent.pop("rule", None)
    task = config.eval_env.plain() | ({"opponents": config.eval.opponents} if config.eval.opponents else {})
    return {"env": task, "training": config.env.plain(), "agent": agent}


def _imported_files() -> dict[str, Path]:
    """The user's own, by their places on the import path."""
    files = {}
    # This way of asking wakes no lazy module.
    modules = sys.modules.copy()
    tops = {name: inspect.getattr_static(modules[name], "__file__", None) for name in modules if "." not in name}
    own = {name for name, file in tops.items() if not (isinstance(file, str) and is_installed(Path(file)))}
    for name, module in modules.items():
        if name.partition(".")[0] not in own or name.startswith("__"):
            continue
        file = inspect.getattr_static(module, "__file__", None)
        if isinstance(file, str) and file.endswith(".py") and not is_installed(Path(file)):
            ending = "/__init__.py" if file.endswith("__init__.py") else ".py"
            files[name.replace(".", "/") + ending] = Path(file)
    return files


def _users_folders(config: RunConfig) -> list[Path]:
    # A package that was installed as editable may be found by a hook, and not on the path.
    imported = [path.parents[name.count("/")] for name, path in _imported_files().items()]
    on_path = [Path(folder).absolute() for folder in (*sys.path, *config.import_path)]
    return [folder for folder in dict.fromkeys([*on_path, *imported]) if not is_installed(folder)]


def _users_files(config: RunConfig) -> dict[str, Path]:
    """With those that the config leads to, since an isolated env's are imported only in its own process."""
    folders = _users_folders(config)
    named = used_code(code_names(config), folders)
    files = {name: path for name in named if (path := find_file(name, folders))}
    files |= {name: path for name, path in _imported_files().items() if path.is_file()}
    return dict(list(files.items())[:MOST_MODULES])


def _fingerprints(config: RunConfig, folders: list[Path]) -> dict[str, str]:
    return {part: fingerprint(values, folders) for part, values in code_names(config).items()}


def present_fingerprints(config: RunConfig) -> dict[str, str]:
    return _fingerprints(config, _users_folders(config))


def place_of(folder: Path) -> str | None:
    """Within the working folder."""
    return folder.relative_to(Path.cwd()).as_posix() if folder.is_relative_to(Path.cwd()) else None


def project_of(folder: Path, place: str | None) -> Path | None:
    """Where the working folder is now, if `folder` began at this place in it, and has moved only along with it."""
    parts = Path(place or "").parts
    return folder.parents[len(parts) - 1] if parts and folder.parts[-len(parts) :] == parts else None


def note_origin(run: Path, origin: Origin) -> None:
    (run / _FOLDER).mkdir(exist_ok=True)
    index = {
        "command": public_command(origin.command),
        "working_folder": origin.working_folder or str(Path.cwd()),
        "place": origin.place if origin.working_folder else place_of(run),
        "config_files": origin.config_files,
        "versions": [],
    }
    write_json(run / _FOLDER / _INDEX, index)


class Record:
    def __init__(self, run: Path) -> None:
        self._folder = run / _FOLDER
        self._index: dict[str, Any] = {"working_folder": str(Path.cwd()), "versions": [], "config_files": []}
        self.is_kept = (self._folder / _INDEX).is_file()
        if self.is_kept:
            self._index = upgraded_record(read_json(self._folder / _INDEX))
        self.versions: list[dict[str, Any]] = self._index["versions"]
        self.working_folder: str = self._index["working_folder"]
        self.project = project_of(run, self._index.get("place"))

    @property
    def summary(self) -> dict[str, Any]:
        """The command, and the state of the repository at the start."""
        first = next(iter(self.versions), {})
        known = {"command": self._index.get("command"), "git": first.get("git")}
        return {key: value for key, value in known.items() if value}

    def code_folder(self, version: int = -1) -> Path:
        return self._folder / str(version % max(1, len(self.versions))) / "code"

    def fingerprints(self, config: RunConfig) -> list[dict[str, str]]:
        """Of each version. Format 2 stored none, but has the copies."""
        return [
            version.get("fingerprints") or _fingerprints(config, [self.code_folder(number)])
            for number, version in enumerate(self.versions)
        ]

    def identity(self, config: RunConfig) -> dict[str, str]:
        """Equal for runs whose code did the same, for those of `code_names` that name any of the user's."""
        starts = [version["from_step"] for version in self.versions]
        # A version was undone if a later one began no later than it did.
        lasting = [
            prints
            for number, prints in enumerate(self.fingerprints(config))
            if all(later > starts[number] for later in starts[number + 1 :])
        ]
        parts = {part: "+".join(dict.fromkeys(prints[part] for prints in lasting)) for part in code_names(config)}
        return {part: prints for part, prints in parts.items() if prints}

    def env_changed_since(self, config: RunConfig, step: int) -> bool:
        """Whether the env's code is another than that which trained up to `step`."""
        prints = [prints["env"] for prints in self.fingerprints(config)]
        before = [own for own, version in zip(prints, self.versions, strict=True) if version["from_step"] < step]
        return bool(before) and before[-1] != prints[-1]

    def _keep(self, name: str, content: bytes) -> None:
        if 0 < len(content) <= LARGEST_FILE or name.endswith("__init__.py"):
            copy = self.code_folder().parent / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(scrubbed_bytes(content))

    def note_code(self, config: RunConfig, step: int) -> list[str]:
        """At a start or a resume. Gives a note for the summary if the user's code has changed, and warns of it."""
        self._folder.mkdir(exist_ok=True)
        files = _users_files(config)
        latest = self.versions[-1] if self.versions else {}
        known = latest.get("modules", {})
        changed = [name for name in files if name in known and known[name] != _digest(files[name].read_bytes())]
        project = self.project or Path(self.working_folder)
        configs = [project / os.path.relpath(path, self.working_folder) for path in self._index["config_files"]]
        commit = commit_of(project, [*files.values(), *_OWN_CODE, *configs])
        diff = commit.diff if commit else b""
        version = {
            "git": commit and {"commit": commit.name, "dirty": commit.is_dirty},
            "diff": _digest(diff) if diff else None,
            "fingerprints": present_fingerprints(config),
        }
        if changed or not latest or any(latest.get(key, value) != value for key, value in version.items()):
            others = commit.other_changes if commit else []
            facts = {"diff_left_out": len(diff) > LARGEST_OUTPUT, "other_changes": others, "modules": {}}
            self.versions.append({"from_step": step, **version, **facts})
            self._keep("uncommitted.diff", diff)
        self._note_files(files)
        if not changed:
            return []
        note = f"Your code has changed since step {latest['from_step']:,}: {', '.join(changed)}."
        warn(f"{note} From step {step:,} the run uses the new code; {self._folder} keeps both.")
        return [f"{note} The new code ran from step {step:,}."]

    def note_imports(self) -> None:
        """Those that the latest version lacks, such as what an env imports as it plays."""
        self._note_files(_imported_files())

    def _note_files(self, files: dict[str, Path]) -> None:
        known = self.versions[-1]["modules"]
        new = [(name, path) for name, path in files.items() if name not in known and path.is_file()]
        # A copy in another record has been through this already, and outputs are usually ignored.
        private = ignored([path for name, path in new if not is_recorded(str(path.parents[name.count("/")]))])
        for name, path in new[: MOST_MODULES - len(known)]:
            source = path.read_bytes()
            known[name] = _digest(source)
            if path not in private:
                self._keep(f"code/{name}", source)
        write_json(self._folder / _INDEX, self._index)


def changed_modules(runs: Iterable[Path]) -> list[str]:
    """Those that were not the same throughout these runs."""
    digests: dict[str, set[str]] = {}
    for version in (version for run in runs for version in Record(run).versions):
        for name, digest in version["modules"].items():
            digests.setdefault(name, set()).add(digest)
    return [name for name, own in digests.items() if len(own) > 1]


def _digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()
