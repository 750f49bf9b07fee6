"""A few random steps in an env of their own, which show what `env.record` holds and try out a user's code."""

from contextlib import closing

import numpy as np

from rlrun.agents import declaration
from rlrun.agents.config import AlgorithmConfig
from rlrun.agents.learner import Learner
from rlrun.agents.rehearsal import check_structure, rehearse
from rlrun.config.envs import GymEnv
from rlrun.core.errors import InputError
from rlrun.core.seeding import stream
from rlrun.core.types import Array
from rlrun.envs.episodes import Episodes
from rlrun.envs.layout import Layout
from rlrun.envs.simulator import Seen
from rlrun.experience.returns import SeenReturns
from rlrun.experience.rollouts import Rollouts
from rlrun.experience.rows import RowFormat
from rlrun.networks.randomness import CPU

_STEPS = 23
"""Unlike any usual width, so that a wrong axis does not fit by chance."""
_WINDOW = 7
_LONGEST_SEARCH = 2000


class FirstSteps:
    def __init__(self, config: GymEnv, seed: int, layout: Layout | None) -> None:
        self._seed = seed
        self._moves: list[tuple[Array | None, Seen]] = []
        """Each with the action that led to it; None at an episode's start."""
        self.recorded: dict[str, tuple[int, ...]] = {}
        """The shape of each key of `env.record`."""
        (self._env,) = Episodes.open(config, seed, "training", layout=layout)
        with closing(self._env.host):
            self._play(config.record)

    def _play(self, keys: list[str]) -> None:
        env, rng = self._env, stream(self._seed, "first steps")
        for step in range(_LONGEST_SEARCH):
            moves: list[tuple[Array | None, Seen]] = []
            if not env.running:
                env.begin(env.index + 1)
                moves.append((None, env.seen))
            env.step(env.actions.random(rng, env.seen.legal))
            moves.append((env.previous_action, env.seen))
            for _, seen in moves:
                self.recorded = {key: value.shape for key, value in seen.recorded.items()} | self.recorded
            if step < _STEPS:
                self._moves += moves
            elif self.recorded.keys() >= set(keys):
                self.recorded = {key: self.recorded[key] for key in keys}
                return
        absent = ", ".join(key for key in keys if key not in self.recorded)
        raise InputError(f"env.record: the env's info had no {absent} in {_LONGEST_SEARCH:,} steps.")

    def rehearse(self, agent: AlgorithmConfig) -> None:
        env = self._env
        algorithm = declaration.build(agent.for_layout(env.layout), env.observations, env.actions, self._seed)
        check_structure(algorithm)
        state = np.zeros(algorithm.encoder.state_size, np.float32)
        row_format = RowFormat(env.observations.parts, env.actions.size, len(state), env.may_be_masked, self.recorded)
        rollouts = Rollouts(_STEPS, _WINDOW if agent.memory else 1, row_format)
        for action, seen in self._moves:
            if action is None:
                rollouts.begin(seen)
            else:
                rollouts.add(action, seen, state)
        rehearse(Learner(algorithm, SeenReturns(agent.gamma, 1), self._seed, CPU), rollouts.whole())
