"""The entry point: pick the command, and turn errors into messages and exit statuses."""

import os
import pkgutil
import shlex
import signal
import sys
import threading
from typing import NoReturn

from rlrun.cli.usage import COMMANDS, usage
from rlrun.core import secrets
from rlrun.core.caller import COMMAND, caller, tell_caller
from rlrun.core.errors import InputError, RunError, explain, suggest
from rlrun.core.imports import without_collections
from rlrun.core.terminal import make_output_harmless
from rlrun.core.version import __version__

_HELP = {"-h", "--help"}


def _dispatch(arguments: list[str]) -> int:
    name = arguments[0] if arguments else ""
    if name in COMMANDS:
        if _HELP & set(arguments):
            print(COMMANDS[name].help())
            return 0
        return int(pkgutil.resolve_name(f"rlrun.cli.{COMMANDS[name].function}")(arguments[1:]))
    if name.isalpha() and name != "help":
        raise InputError(f"Unknown command {name}. {suggest(name, COMMANDS)} An override is written key=value.")
    if name == "--version":
        print(f"rlrun {__version__}")
        return 0
    if name == "help" or _HELP & set(arguments):
        print(usage())
        if not any("=" in argument for argument in arguments):
            return 0
        arguments = ["--cfg=job", *(argument for argument in arguments if argument not in _HELP)]
    with without_collections():
        from rlrun.cli.train import run

    return run(arguments)


def command(arguments: list[str]) -> int:
    """Run one command line and give its exit status."""
    secrets.forget()
    COMMAND.set(shlex.join(["rlrun", *arguments]))
    try:
        return _dispatch(arguments)
    except (InputError, RunError, OSError) as error:
        message = secrets.scrubbed(explain(error))
        print(f"error: {message}", file=sys.stderr)
        tell_caller(error=message)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130


def _stop_with_caller() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> NoReturn:
    # NumPy's products are small here. One thread starts sooner, and gives the same bits in a sweep as alone.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    make_output_harmless()
    if caller():
        threading.Thread(target=_stop_with_caller, daemon=True).start()
    sys.exit(command(sys.argv[1:]))
