"""tracker.log, which gets what a tracker prints, without the values of environment variables."""

import io
import os
import re
from collections.abc import Collection
from pathlib import Path

_SHORTEST_SECRET = 8
"""Hiding every 1 and true of the shell's variables would leave nothing to read."""
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")


class TrackerLog(io.TextIOWrapper):
    def __init__(self, path: Path, own_variables: Collection[str]) -> None:
        """The values of `own_variables` are hidden however short they are."""
        super().__init__(path.open("ab"), "utf-8", "backslashreplace", line_buffering=True)
        self._names = {}
        for name, value in os.environ.items():
            if len(value) >= _SHORTEST_SECRET or (value and name in own_variables):
                self._names[value] = f"${name}"
        patterns = []
        for value in sorted(self._names, key=len, reverse=True):
            pattern = re.escape(value)
            if len(value) < _SHORTEST_SECRET:
                pattern = rf"(?<!\w){pattern}(?!\w)"
            patterns.append(pattern)
        self._values = re.compile("|".join(patterns) or "(?!)")

    def hidden(self, text: str) -> str:
        text = self._values.sub(lambda found: self._names[found[0]], text)
        return _PASSWORD_IN_URL.sub("***", text)

    def write(self, text: str) -> int:
        super().write(self.hidden(text))
        return len(text)
