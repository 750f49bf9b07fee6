"""`rlrun report`."""

from rlrun.cli.arguments import existing_path
from rlrun.cli.usage import COMMANDS
from rlrun.core.errors import InputError
from rlrun.core.terminal import pasteable
from rlrun.report.page import write_report


def run(arguments: list[str]) -> int:
    if not arguments:
        raise InputError(f"A folder is needed: {COMMANDS['report'].synopsis}")
    print(f"Report: {pasteable(write_report([existing_path(text) for text in arguments]))}")
    return 0
