"""An env that resets itself shows the next episode's start, and keeps this one's end in its infos."""

from collections.abc import Mapping
from typing import Any

_OBSERVATION_KEYS = ("final_obs", "final_observation", "terminal_observation")


def _kept(infos: Mapping[Any, Any], names: list[Any], keys: tuple[str, ...]) -> dict[Any, Any]:
    """By agent, from each one's info or from an entry for the whole team."""
    found = {}
    for key in keys:
        shared = infos.get(key)
        for name in names:
            own = infos.get(name)
            if isinstance(own, Mapping) and own.get(key) is not None:
                found[name] = own[key]
            elif isinstance(shared, Mapping) and name in shared:
                found[name] = shared[name]
    return found


def last_step(infos: Mapping[Any, Any], names: list[Any]) -> tuple[dict[Any, Any], Mapping[Any, Any]]:
    """The last observations that were kept, by agent, and the infos of the episode that ended."""
    ending = _kept(infos, names, ("final_info",))
    if isinstance(infos.get("final_info"), Mapping):
        return _kept(infos, names, _OBSERVATION_KEYS), infos["final_info"]
    return _kept(infos, names, _OBSERVATION_KEYS), {**infos, **ending}
