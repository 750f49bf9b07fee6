"""What the user's code for an env or an agent does, as a hash that comments, docstrings and layout do not move.

It covers the modules that the config names and the user's modules that those import. Functions and classes that
nothing there mentions are left out, so that editing a cell does not change the env in the same file.
"""

import ast
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlrun.config.tree import texts
from rlrun.core.imports import is_installed

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LOOKUPS = {
    "getattr",
    "globals",
    "vars",
    "eval",
    "exec",
    "__dict__",
    "__subclasses__",
    "__init_subclass__",
    "metaclass",
}
"""Code with one of these may use a definition without mentioning it."""


def find_file(name: str, folders: list[Path]) -> Path | None:
    """One of the user's own, by its place on the import path, such as `robots/arm.py`."""
    # The working folder may be a clone, beside an installed rlrun.
    paths = (folder / name for folder in folders if not name.startswith("rlrun/"))
    return next((path for path in paths if path.is_file() and not is_installed(path)), None)


def named_modules(values: Any) -> list[str]:
    """What the texts in `values` may name, as `module:name` or `module.name`."""
    found = (re.match(r"[A-Za-z_][\w.]*(?=[:.])", text) for _, text in texts(values))
    return [name[0] for name in found if name]


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _statements(source: bytes) -> list[ast.stmt]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return [ast.Expr(ast.Constant(source))]
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [line for line in body if not (_is_docstring(line) or isinstance(line, ast.Pass))]
    return tree.body


def _imported(statement: ast.stmt, package: list[str]) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) - node.level + 1] if node.level else []
            module = [*above, node.module] if node.module else above
            yield from (".".join([*module, alias.name]) for alias in node.names)
        elif isinstance(node, ast.Constant):
            # Such as a registered env's entry point.
            yield from named_modules(node.value)
        elif isinstance(node, ast.Call) and "import" in ast.unparse(node.func):
            yield from (str(name.value) for name in node.args if isinstance(name, ast.Constant))


def _files_of(module: str) -> Iterator[str]:
    """Importing a module runs the packages above it too."""
    parts = module.split(".")
    for depth in range(1, len(parts) + 1):
        path = "/".join(parts[:depth])
        yield from (f"{path}/__init__.py", f"{path}.py")


def _is_used(statement: ast.stmt, words: set[str]) -> bool:
    if not isinstance(statement, _DEFINITIONS):
        return True
    return statement.name in words or bool(statement.decorator_list) or not words.isdisjoint(_LOOKUPS)


def used_code(values: Any, folders: list[Path]) -> dict[str, list[str]]:
    """The statements that the config's `values` lead to, by file."""
    words = {word for _, text in texts(values) for word in re.findall(r"\w+", text)}
    wanted = named_modules(values)
    files: dict[str, list[ast.stmt]] = {}
    used: dict[ast.stmt, str] = {}
    while True:
        for name in {name for module in wanted for name in _files_of(module)} - files.keys():
            path = find_file(name, folders)
            files[name] = _statements(path.read_bytes()) if path else []
        waiting = [(name, line) for name, lines in files.items() for line in lines if line not in used]
        found = [(name, line) for name, line in waiting if _is_used(line, words)]
        if not found:
            break
        for name, line in found:
            used[line] = ast.unparse(line)
            words.update(re.findall(r"\w+", used[line]))
            wanted += _imported(line, name.split("/")[:-1])
    return {name: [used[line] for line in lines if line in used] for name, lines in sorted(files.items()) if lines}


def fingerprint(values: Any, folders: list[Path]) -> str:
    """Empty if the values name none of the user's code."""
    code = used_code(values, folders)
    for lines in code.values():
        # A formatter may sort the imports.
        lines.sort(key=lambda line: line if line.startswith(("import ", "from ")) else "")
    return hashlib.sha256(repr(code).encode()).hexdigest()[:8] if code else ""
