"""The masks that a team's env offers apart from its observations."""

import inspect
from collections.abc import Mapping
from typing import Any

from rlrun.core.errors import SettingError
from rlrun.envs import masks


def layers_of(env: Any) -> list[Any]:
    """PettingZoo's wrappers keep their env as `env`, or as `aec_env` where they make it parallel."""
    inner = next((vars(env)[name] for name in ("env", "aec_env") if name in getattr(env, "__dict__", ())), None)
    return [env] if inner is None or inner is env else [env, *layers_of(inner)]


class OfferedMasks:
    def __init__(self, env: Any) -> None:
        self._listed = list(env.possible_agents)
        methods = (getattr(layer, "action_masks", None) for layer in layers_of(env))
        self._ask = next(filter(callable, methods), None)
        self._takes_agent = bool(self._ask and inspect.signature(self._ask).parameters)

    def _by_name(self, each: Any, source: str) -> Mapping[Any, Any]:
        if each is None or isinstance(each, Mapping):
            return each or {}
        if len(each) != len(self._listed):
            raise SettingError(f"{source} should give a mask for each of {len(self._listed)} agents, not {each!r:.80}.")
        return dict(zip(self._listed, each, strict=True))

    def of(self, names: list[Any], infos: Mapping[Any, Any]) -> dict[Any, Any]:
        """For those that have one: from the infos, or else from `action_masks`, which gives all or takes an agent."""
        shared = self._by_name(infos.get(masks.KEY), f'info["{masks.KEY}"]')
        found = {name: (infos.get(name) or {}).get(masks.KEY, shared.get(name)) for name in names}
        lacking = [name for name, mask in found.items() if mask is None]
        if self._ask and self._takes_agent:
            found |= {name: self._ask(name) for name in lacking}
        elif self._ask and lacking:
            each = self._by_name(self._ask(), "action_masks()")
            found |= {name: each.get(name) for name in lacking}
        return {name: mask for name, mask in found.items() if mask is not None}
