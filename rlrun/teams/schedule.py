"""How the step size falls during a run, and starts again when the run is extended."""

from rlrun.core.types import State
from rlrun.teams.config import TeamAgent

_LEAST_RESTART = 0.5


class Schedule:
    """A fall goes from `height` at its start, where 1 is the whole step size, to the final one. An end of 0 is none."""

    def __init__(self, config: TeamAgent, steps: int) -> None:
        self._config = config
        self._steps = steps
        self._fall = {"start": 0, "end": steps if config.anneal_steps is None else config.anneal_steps, "height": 1.0}

    def lr_share(self, step: int) -> float:
        fall = self._fall
        if not fall["end"]:
            return 1.0
        progress = min(1, (step - fall["start"]) / max(1, fall["end"] - fall["start"]))
        final = self._config.final_lr_share
        return final + (1 - final) * fall["height"] * (1 - progress)

    def state(self) -> State:
        return self._fall

    def restore(self, state: State, step: int) -> None:
        self._fall = state
        if self._config.anneal_steps is None and 0 < state["end"] < self._steps:
            # From where a run of the new length would be, unless that is too low to learn anything.
            self._fall = {"start": step, "end": self._steps, "height": max(1 - step / self._steps, _LEAST_RESTART)}
