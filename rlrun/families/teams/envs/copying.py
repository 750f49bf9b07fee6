"""What lies between a PettingZoo env and a user's wrappers."""

from copy import deepcopy
from typing import Any

from pettingzoo.utils import BaseParallelWrapper


class FreshObservations(BaseParallelWrapper):  # type: ignore[misc]
    """An env may refill the same arrays at each step, which would spoil a wrapper that keeps earlier ones."""

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        observations, infos = self.env.reset(seed=seed, **({} if options is None else {"options": options}))
        return deepcopy(observations), infos

    def step(self, actions: Any) -> tuple[Any, ...]:
        observations, *results = self.env.step(actions)
        return deepcopy(observations), *results
