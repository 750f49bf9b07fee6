"""What a team's env tells apart from its observations: metrics, masks, and the end of an episode that it reset."""

import inspect
from collections.abc import Mapping
from typing import Any

from rlrun.config.envs import SKIP
from rlrun.core.errors import RunError, SettingError
from rlrun.core.types import Metrics
from rlrun.envs import masks
from rlrun.envs.habits import FINAL_OBSERVATIONS, layers_of, outermost
from rlrun.envs.info import InfoReader
from rlrun.teams.envs.config import OutsideTeamEnv

ByAgent = Mapping[Any, Any]


def by_agent(values: Any, names: list[Any], what: str) -> ByAgent:
    """From a mapping, or from a sequence in the order of `names`."""
    if values is None or isinstance(values, Mapping):
        return values or {}
    if not hasattr(values, "__len__") or len(values) != len(names):
        raise SettingError(f"The env's {what} should have an entry for each of its {len(names)} agents: {values!r:.80}")
    return dict(zip(names, values, strict=True))


def _entries(infos: ByAgent, names: list[Any], key: str) -> dict[Any, Any]:
    """From each agent's own info, or else from an entry for the whole team."""
    shared = by_agent(infos.get(key), names, f"info[{key!r}]")
    own = {name: infos[name].get(key) for name in names if isinstance(infos.get(name), Mapping)}
    found = {name: shared.get(name) if own.get(name) is None else own[name] for name in names}
    return {name: value for name, value in found.items() if value is not None}


def before_its_reset(infos: ByAgent, names: list[Any]) -> tuple[ByAgent, ByAgent]:
    """The last observations that an env which reset itself has kept, and the infos of the episode that ended."""
    kept = {name: seen for key in FINAL_OBSERVATIONS for name, seen in _entries(infos, names, key).items()}
    if isinstance(infos.get("final_info"), Mapping):
        return kept, infos["final_info"]
    return kept, {**infos, **_entries(infos, names, "final_info")}


class OfferedMasks:
    """With `by_place`, the env knows its agents by their places among `possible_agents`."""

    def __init__(self, env: Any, by_place: bool) -> None:
        self._names = list(env.possible_agents)
        offer = outermost(layers_of(env), "action_masks")
        self._ask = offer if callable(offer) else None
        self._takes_agent = bool(self._ask and inspect.signature(self._ask).parameters)
        self._keys = dict(zip(self._names, range(len(self._names)) if by_place else self._names, strict=True))

    def of(self, names: list[Any], infos: ByAgent) -> dict[Any, Any]:
        """For those that have one: from the infos, or else from `action_masks`, which gives all or takes an agent."""
        found = _entries(infos, self._names, masks.KEY)
        lacking = [name for name in names if name not in found]
        if self._ask and self._takes_agent:
            found |= {name: self._ask(self._keys[name]) for name in lacking}
        elif self._ask and lacking:
            found = {**by_agent(self._ask(), self._names, "action_masks()"), **found}
        return {name: found[name] for name in names if found.get(name) is not None}


class TeamInfo:
    """`env.metrics`, beside one copy of an env."""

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

    def read(self, infos: ByAgent, acting: list[Any]) -> None:
        self._took_part.update(acting)
        for name, reader in self._readers.items():
            reader.read(infos.get(name))
        self._shared.read({key: value for key, value in infos.items() if key not in self._readers})
        self.offered = self.offered.union(self._shared.offered, *(one.offered for one in self._readers.values()))

    def means(self, is_probe: bool) -> Metrics:
        """Of a whole episode: the team's own value of each key, or else the mean of its agents'."""
        means = dict(self._shared.values)
        for key in self._keys:
            given = {name: reader.values[key] for name, reader in self._readers.items() if key in reader.values}
            if key in means or not given:
                continue
            values = list(given.values())
            silent = [name for name in self._readers if name in self._took_part and name not in given]
            if silent and key not in self._meanings:
                # A run that meets this late can be resumed with the answer.
                raise (SettingError if is_probe else RunError)(
                    f"env.metrics: {next(iter(given))} had info[{key!r}] in an episode and {silent[0]} did not, and "
                    "the mean of some agents alone could mislead. Say what it is for the others: "
                    "env.missing_metrics=0 counts it as 0, and env.missing_metrics=skip leaves them out."
                )
            if silent and self._meanings[key] != SKIP:
                values += [self._meanings[key]] * len(silent)
            means[key] = sum(values) / len(values)
        return means
