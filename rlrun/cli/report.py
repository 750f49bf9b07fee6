"""`rlrun report`."""

import re
from pathlib import Path

from rlrun.cli.arguments import existing_path
from rlrun.cli.usage import COMMANDS
from rlrun.config.schema import parse
from rlrun.core.errors import InputError
from rlrun.core.terminal import pasteable
from rlrun.report.page import Options, write_report


def run(arguments: list[str]) -> int:
    options = [word for word in arguments if re.match("[^/]*=", word) and not Path(word).expanduser().exists()]
    paths = [existing_path(word) for word in arguments if word not in options]
    if not paths:
        raise InputError(f"A folder is needed: {COMMANDS['report'].synopsis}")
    chosen = parse(Options, {key: value for key, _, value in (option.partition("=") for option in options)})
    print(f"Report: {pasteable(write_report(paths, chosen))}")
    return 0
