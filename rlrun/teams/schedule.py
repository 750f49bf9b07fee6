"""How the step size falls during a run, and starts again when the run is extended."""

from dataclasses import asdict, dataclass

from rlrun.core.types import State
from rlrun.teams.config import TeamAgent

_LEAST_RESTART = 0.5


@dataclass
class _Fall:
    start: int
    end: int
    """0 if the step size is constant."""
    height: float
    """At the start, where 1 is the whole step size and 0 the final one."""


class Schedule:
    def __init__(self, config: TeamAgent, steps: int) -> None:
        self._config = config
        self._steps = steps
        self._begin(_Fall(0, steps if config.anneal_steps is None else config.anneal_steps, 1.0), 0)

    def _begin(self, fall: _Fall, step: int) -> None:
        self._fall = fall
        if self._config.anneal_steps is None and 0 < fall.end < self._steps:
            # From where a run of the new length would be, unless that is too low to learn anything.
            self._fall = _Fall(step, self._steps, max(1 - step / self._steps, _LEAST_RESTART))

    def lr_share(self, step: int) -> float:
        fall = self._fall
        if not fall.end:
            return 1.0
        progress = min(1, (step - fall.start) / max(1, fall.end - fall.start))
        final = self._config.final_lr_share
        return final + (1 - final) * fall.height * (1 - progress)

    def state(self) -> State:
        return asdict(self._fall)

    def restore(self, state: State, step: int) -> None:
        self._begin(_Fall(**state), step)
