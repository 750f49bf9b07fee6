"""What one copy of a user's env offers its host and the probe, whether it is for one agent or a team."""

from abc import ABC, abstractmethod
from typing import Any

from gymnasium.wrappers import TimeLimit

from rlrun.core.types import Array, Rng
from rlrun.envs.habits import layers_of
from rlrun.envs.mismatch import Flaw
from rlrun.envs.screen import frame_of


class Simulation(ABC):
    """With `env.isolate` this lives in the env's process."""

    def __init__(self, env: Any, purpose: str) -> None:
        self.env = env
        self.purpose = purpose
        self.layers = layers_of(env)
        self.is_over = True
        self.digest = 0
        """Of the episode so far."""
        self.examining = False
        """While this is true, `flaws` are looked for."""
        self._flaws: dict[str, Flaw] = {}

    @property
    def has_time_limit(self) -> bool:
        """Of Gymnasium's kind, or of PettingZoo's."""
        return any(isinstance(layer, TimeLimit) or getattr(layer, "max_cycles", None) for layer in self.layers)

    @property
    @abstractmethod
    def offered(self) -> set[str]:
        """As in `InfoReader`."""

    @abstractmethod
    def reset(self, seed: int) -> Any: ...

    @abstractmethod
    def step_at_random(self, rng: Rng) -> Any: ...

    def fingerprint(self) -> Any:
        """Of all that the episode has shown so far."""
        return self.digest, self.is_over

    def note_flaws(self, found: dict[str, Flaw]) -> None:
        """The first of each name is kept, unless a later one is fatal."""
        fatal = {name: flaw for name, flaw in found.items() if flaw.is_fatal}
        self._flaws = found | self._flaws | fatal

    def flaws(self) -> list[Flaw]:
        return list(self._flaws.values())

    def render(self) -> Array:
        return frame_of(self.env)

    def close(self) -> None:
        self.env.close()
