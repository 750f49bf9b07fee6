"""A few random steps in an env of their own, which show what `env.record` holds and try out a user's code."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from rlrun.agents import declaration
from rlrun.agents.config import AlgorithmConfig
from rlrun.agents.learner import Learner
from rlrun.agents.rehearsal import check_structure, rehearse
from rlrun.core.errors import InputError
from rlrun.core.seeding import stream
from rlrun.core.types import Array
from rlrun.envs.episodes import open_episodes
from rlrun.envs.reading import Order, Seen
from rlrun.experience.returns import SeenReturns
from rlrun.experience.rollouts import Rollouts
from rlrun.experience.rows import RowFormat
from rlrun.networks.randomness import CPU

_STEPS = 23
"""Unlike any usual width, so that a wrong axis does not fit by chance."""
_WINDOW = 7
_LONGEST_SEARCH = 2000


class FirstSteps:
    def __init__(self, order: Order, seed: int) -> None:
        self._seed = seed
        self._moves: list[tuple[Array | None, Seen]] = []
        """Each with the actions that led to it; None at an episode's start."""
        self.recorded: dict[str, tuple[int, ...]] = {}
        """The shape of each key of `env.record`."""
        self._envs = open_episodes(order._replace(renders=[False]), seed)
        with closing(self._envs):
            self._play(order.config.record)

    def _play(self, keys: list[str]) -> None:
        envs, rng = self._envs, stream(self._seed, "first steps")
        for step in range(_LONGEST_SEARCH):
            moves: list[tuple[Array | None, Seen]] = []
            if begun := envs.restart():
                moves.append((None, begun))
            seen = envs.step(envs.actions.random(rng, envs.count, envs.legal_ea))
            moves.append((envs.previous_action_ea[seen.copy_c], seen))
            for _, seen in moves:
                self.recorded = {key: values.shape[1:] for key, values in seen.told.recorded.items()} | self.recorded
            if step < _STEPS:
                self._moves += moves
            elif self.recorded.keys() >= set(keys):
                self.recorded = {key: self.recorded[key] for key in keys}
                return
        absent = ", ".join(key for key in keys if key not in self.recorded)
        raise InputError(f"env.record: the env's info had no {absent} in {_LONGEST_SEARCH:,} steps.")

    def rehearse(self, agent: AlgorithmConfig, is_prioritized: bool) -> None:
        envs = self._envs
        algorithm = declaration.build(agent.for_layout(envs.layout), envs.observations, envs.actions, self._seed)
        check_structure(algorithm)
        row_format = RowFormat.of(envs, algorithm.encoder.state_size, self.recorded)
        rollouts = Rollouts(_STEPS, _WINDOW if agent.memory else 1, row_format, envs.count)
        for action_ca, seen in self._moves:
            if action_ca is None:
                rollouts.begin(seen)
            else:
                rollouts.add(seen, action_ca, np.zeros(algorithm.encoder.state_size))
        sequences = rollouts.whole()
        if is_prioritized:
            sequences = replace(sequences, weight_b=np.ones(len(sequences.mask_bt), np.float32))
        rehearse(Learner(algorithm, SeenReturns(agent.gamma_for(algorithm.discrete), 1), self._seed, CPU), sequences)
