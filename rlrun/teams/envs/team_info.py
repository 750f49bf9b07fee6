"""`env.metrics` of a team, whose agents each have an `info`."""

from collections.abc import Mapping
from typing import Any

from rlrun.config.envs import SKIP
from rlrun.core.types import Metrics
from rlrun.envs.info import InfoReader
from rlrun.teams.config import OutsideTeamEnv


class TeamInfo:
    """Beside one copy of an env."""

    def __init__(self, config: OutsideTeamEnv, names: list[Any]) -> None:
        self._keys = config.metrics
        self._meanings = config.meanings
        self._readers = {name: InfoReader(config.metrics) for name in names}
        self._shared = InfoReader(config.metrics)
        """For entries that belong to no agent."""
        self._took_part: set[Any] = set()
        self.offered: set[str] = set()

    def begin(self) -> None:
        self._took_part = set()
        for reader in (*self._readers.values(), self._shared):
            reader.begin()

    def read(self, infos: Mapping[Any, Any], acting: list[Any]) -> None:
        self._took_part.update(acting)
        for name, reader in self._readers.items():
            reader.read(infos.get(name))
        self._shared.read({key: value for key, value in infos.items() if key not in self._readers})
        self.offered = self.offered.union(self._shared.offered, *(one.offered for one in self._readers.values()))

    def means(self) -> Metrics:
        """Of a whole episode: the team's own value of each key, or else the mean of its agents'. Raises ValueError."""
        means = dict(self._shared.values)
        for key in self._keys:
            given = {name: reader.values[key] for name, reader in self._readers.items() if key in reader.values}
            if key in means or not given:
                continue
            values = list(given.values())
            silent = [name for name in self._readers if name in self._took_part and name not in given]
            if silent and key not in self._meanings:
                raise ValueError(
                    f"env.metrics: {next(iter(given))} had info[{key!r}] in an episode and {silent[0]} did not, and "
                    "the mean of some agents alone could mislead. Say what it is for the others: "
                    "env.missing_metrics=0 counts it as 0, and env.missing_metrics=skip leaves them out."
                )
            if silent and self._meanings[key] != SKIP:
                values += [self._meanings[key]] * len(silent)
            means[key] = sum(values) / len(values)
        return means
