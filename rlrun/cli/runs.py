"""`rlrun runs`."""

from rlrun.cli.arguments import existing_path
from rlrun.core.terminal import print_table
from rlrun.report.overview import COLUMNS, overview


def run(arguments: list[str]) -> int:
    rows = overview([existing_path(text) for text in arguments or ["outputs"]])
    if rows:
        print_table(COLUMNS, rows)
    else:
        print(f"No runs in {' or '.join(arguments or ['outputs'])}.")
    return 0
