"""Asking git about the user's files. Without git, or outside a repository, it knows nothing."""

import os
import subprocess
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

LARGEST_OUTPUT = 2**20


class Commit(NamedTuple):
    name: str
    is_dirty: bool
    diff: bytes
    """Of the files that were asked about."""
    other_changes: list[str]


def _git(folder: Path | str, *arguments: str | Path) -> bytes:
    """Up to one byte past the size limit."""
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with suppress(OSError), subprocess.Popen(command, stdout=subprocess.PIPE, **quiet) as git:
        assert git.stdout
        output: bytes = git.stdout.read(LARGEST_OUTPUT + 1)
        if len(output) > LARGEST_OUTPUT:
            git.kill()
            return output
        return output if git.wait() == 0 else b""
    return b""


def ignored(files: Collection[Path]) -> set[Path]:
    """By whichever repository each lies in. A link is ignored if its target is."""
    by_folder: dict[Path, set[str]] = {}
    for path in (*files, *map(Path.resolve, files)):
        by_folder.setdefault(path.parent, set()).add(f"./{path.name}")
    found = set()
    for folder, names in by_folder.items():
        question = ["-c", "core.quotePath=false", "check-ignore", "--no-index", "--", *names]
        # The owner of a shared clone may be someone else, which must not turn its rules off.
        answer = _git(folder, "-c", "safe.directory=*", *question)
        found |= {folder / name for name in os.fsdecode(answer).splitlines()}
    return {file for file in files if file in found or file.resolve() in found}


def _may_be_shown(top: str, name: str) -> bool:
    """A config that sets variables may hold values that this run never meets: earlier ones, or another job's."""
    if not name.endswith(".yaml"):
        return name.endswith(".py")
    return b"env_set" not in _git(top, "--literal-pathspecs", "diff", "--no-ext-diff", "-U999999", "HEAD", "--", name)


def commit_of(folder: Path, used: Collection[Path]) -> Commit | None:
    """`used` are files and folders, whose changes alone are given in full."""
    if not (found := _git(folder, "rev-parse", "--show-toplevel", "HEAD")):
        return None
    top, _, commit = os.fsdecode(found).strip().rpartition("\n")
    inside = [path for path in map(Path.resolve, used) if path.is_relative_to(top)]
    changed = os.fsdecode(_git(top, "diff", "--name-only", "--no-renames", "-z", "HEAD")).split("\0")[:-1]
    own = [name for name in changed if any(Path(top, name).is_relative_to(path) for path in inside)]
    private = ignored([Path(top, name) for name in own])
    own = [name for name in own if Path(top, name) not in private and _may_be_shown(top, name)]
    plain = ["--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"]
    diff = _git(top, "--literal-pathspecs", "diff", *plain, "HEAD", "--", *own) if own else b""
    # Other files that git does not track, such as results, do not make the code differ from its commit.
    files = [path for path in inside if path.is_file()]
    untracked = files and _git(top, "--literal-pathspecs", "ls-files", "--others", "--", *files)
    return Commit(commit, bool(changed or untracked), diff, [name for name in changed if name not in own])
