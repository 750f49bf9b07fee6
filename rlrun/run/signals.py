"""Signals ask the work to stop at the next point where it can save. Asked again, the process ends at once."""

import os
import signal
import threading
import time
from contextlib import ExitStack
from types import FrameType
from typing import Self

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2)
"""Ctrl-C, kill, a closed terminal, and submitit's warning before a time limit."""
_ECHO_SECONDS: dict[int, float] = {signal.SIGINT: 2.0, signal.SIGTERM: 0.25}
"""A repeat within this time is a wrapper, such as `timeout`, passing the first one on."""


def heeded_signals() -> list[signal.Signals]:
    """Under nohup, a closed terminal is no reason to stop."""
    return [one for one in STOPPING if one != signal.SIGHUP or signal.getsignal(one) != signal.SIG_IGN]


def _exit_on_repeat(arrivals: int) -> None:
    """On a thread, since Python's own handlers wait for as long as an env hangs in compiled code."""
    first = None
    with open(arrivals, "rb", buffering=0) as pipe:
        while arrival := pipe.read(1):
            if (number := arrival[0]) in STOPPING:
                first = first or time.monotonic()
                if time.monotonic() - first > _ECHO_SECONDS.get(number, float("inf")):
                    os._exit(128 + number)


class StopRequest:
    def __init__(self) -> None:
        self.signal: int | None = None
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in heeded_signals():
                self._undo.callback(signal.signal, number, signal.signal(number, self._receive) or signal.SIG_DFL)
            arrivals, announcer = os.pipe()
            os.set_blocking(announcer, False)
            self._undo.callback(os.close, announcer)
            self._undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(announcer))
            threading.Thread(target=_exit_on_repeat, args=(arrivals,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def _receive(self, number: int, _: FrameType | None) -> None:
        self.signal = self.signal or number

    @property
    def exit_status(self) -> int:
        return 128 + self.signal if self.signal else 0
