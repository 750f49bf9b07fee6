"""Ctrl-C and SIGTERM ask the work to stop at the next point where it can save."""

import os
import signal
import threading
import time
from types import FrameType
from typing import Any, Self

_ECHO_SECONDS = 2.0


class StopRequest:
    def __init__(self) -> None:
        self.signal: int | None = None
        self._received_at = 0.0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _receive(self, number: int, _: FrameType | None) -> None:
        if self.signal is None:
            self.signal, self._received_at = number, time.monotonic()
        # A later Ctrl-C means "now", for an env that hangs. A prompt one is a wrapper passing it on.
        elif number == signal.SIGINT and time.monotonic() - self._received_at > _ECHO_SECONDS:
            os._exit(128 + number)

    @property
    def exit_status(self) -> int:
        return 128 + self.signal if self.signal else 0
