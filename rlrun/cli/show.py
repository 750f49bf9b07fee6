"""`--cfg` and `--info`."""

from argparse import Namespace
from typing import Any

from rlrun.compose.composer import Composer
from rlrun.compose.overrides import Assignment
from rlrun.compose.template import Point
from rlrun.config import variables
from rlrun.config.tree import escaped, put, select, texts
from rlrun.core.errors import InputError, MissingValueError, warn
from rlrun.core.yaml_files import yaml_text


def _job(point: Point, resolve: bool) -> dict[str, Any]:
    """Checked as for a run. A value that is still required only warns, since this is how users learn its key."""
    folder, _ = point.folder("hydra.run.dir")
    try:
        values = point.config(folder).plain()
    except MissingValueError as error:
        warn(str(error))
        return dict(point.at("", folder) if resolve else point.values)
    values[variables.KEY] = variables.for_storing(values)[variables.KEY]
    for route, text in [] if resolve else texts(point.values):
        if "${" in text:
            put(values, route, text)
    return values


def show(composer: Composer, flags: Namespace, typed: list[Assignment]) -> None:
    point = composer.point(typed)
    values = _job(point, flags.resolve)
    if flags.info:
        edits = [item.for_hydra() for item in typed if not (item.is_group or item.is_hydra)]
        lines = composer.hydra_overrides(typed) + [f"~{group}" for group in point.left_out] + edits
        with composer.library.composing(lines):
            composer.library.hydra.show_info(flags.info, composer.library.primary, lines)
        return
    shown: Any = {} if flags.cfg == "hydra" else values
    if flags.cfg != "job":
        # Only a sweep's job has a number.
        point.hydra["sweep"]["subdir"] = (escaped if flags.resolve else str)(point.hydra["sweep"]["subdir"])
        hydra = point.at("hydra", point.folder("hydra.run.dir")[0]) if flags.resolve else point.hydra
        shown = {"hydra": hydra} | shown
    if flags.package not in (None, "_global_"):
        if (shown := select(shown, flags.package)) is None:
            raise InputError(f"--package {flags.package}: the config has no such key.")
        if isinstance(shown, dict | list):
            print(f"# @package {flags.package}")
    print(yaml_text(shown).rstrip("\n") if isinstance(shown, dict | list) else shown)
