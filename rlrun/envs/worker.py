"""One isolated simulator: `python -m rlrun.envs.worker SOCKET PARENT`. It ends when the socket closes."""

import ctypes
import os
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from rlrun.core.errors import InputError, RunError, explain_in_place
from rlrun.envs.hosting import SHIELDED

_PR_SET_PDEATHSIG = 1


def _die_with(parent: int) -> None:
    """By the kernel's hand, which also reaches a simulator that hangs in compiled code."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        sys.exit(1)


def _portable(error: Exception) -> Exception:
    """The user's own exception may not pickle, and its traceback never does."""
    is_ours = isinstance(error, InputError | RunError)
    portable = type(error)(str(error)) if is_ours else RunError(explain_in_place(error))
    portable.add_note("In the env's process:\n" + "".join(traceback.format_exception(error)))
    return portable


def serve(connection: Connection) -> None:
    sys.path[:] = connection.recv()
    build, arguments = connection.recv()
    simulator: Any = None
    reply: tuple[Exception | None, Any]
    try:
        while True:
            method, given = connection.recv()
            try:
                simulator = simulator or build(*arguments)
                reply = None, getattr(simulator, method)(*given)
            except Exception as error:
                reply = _portable(error), None
            connection.send(reply)
    finally:
        if simulator:
            simulator.close()


if __name__ == "__main__":
    descriptor, parent = map(int, sys.argv[1:])
    _die_with(parent)
    for number in SHIELDED:
        # A handler, since the simulator's own children would inherit "ignore".
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SHIELDED)
    os.set_inheritable(descriptor, False)
    with suppress(EOFError, ConnectionError):
        serve(Connection(descriptor))
