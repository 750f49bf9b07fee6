"""`rlrun rerun`."""

from rlrun.cli import train
from rlrun.cli.arguments import path_and_overrides
from rlrun.run.projects import offering_recorded_code


def run(arguments: list[str]) -> int:
    flags = [argument for argument in arguments if argument in ("-m", "--multirun")]
    rest = [argument for argument in arguments if argument not in flags]
    path, _ = path_and_overrides("rerun", rest[:1])
    with offering_recorded_code(path):
        return train.run(flags + rest[1:], stored=path)
