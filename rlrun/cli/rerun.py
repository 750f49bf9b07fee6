"""`rlrun rerun`."""

from rlrun.cli import train
from rlrun.cli.arguments import path_and_overrides


def run(arguments: list[str]) -> int:
    path, _ = path_and_overrides("rerun", arguments[:1])
    return train.run(arguments[1:], stored=path)
