"""A run's earlier versions, as opponents. A policy that meets only its present self can go round in circles."""

from rlrun.core.types import Array, Rng, State
from rlrun.teams.acting import Acting
from rlrun.teams.envs.base import TeamObservation
from rlrun.teams.squad import Squad

PAST = "its past"
_MOST_KEPT = 16
_STEPS_FOR_EACH = 32
"""Of each copy, before another version takes over."""


class PastSelves(Acting):
    """The versions are spread evenly over all of training so far."""

    def __init__(self, squad: Squad, copies: int) -> None:
        super().__init__(squad, squad.roster.team, squad.roster.learners, copies)
        self._versions: list[list[list[Array]]] = []
        self._gap = _STEPS_FOR_EACH
        self._steps = 0
        self._playing = 0

    def act(self, sight: TeamObservation, plays_en: Array, action_end: Array, rng: Rng | None) -> None:
        assert rng
        if self._steps % self._gap == 0:
            self._versions.append([[array.copy() for array in model.policy] for model in self._models])
            if len(self._versions) > _MOST_KEPT:
                del self._versions[1::2]
                self._gap *= 2
        if self._steps % _STEPS_FOR_EACH == 0:
            self._playing = int(rng.integers(len(self._versions)))
        self._steps += 1
        self.policies = list(self._versions[self._playing])
        super().act(sight, plays_en, action_end, rng)

    def state(self) -> State:
        return super().state() | {"versions": self._versions, "counts": [self._gap, self._steps, self._playing]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._versions = state["versions"]
        self._gap, self._steps, self._playing = state["counts"]
