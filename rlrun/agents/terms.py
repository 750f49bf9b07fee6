"""`agent.terms`: users' functions that add to the loss of whatever acts."""

import functools
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.agents import losses
from rlrun.agents.algorithm import Algorithm
from rlrun.agents.batch import Batch
from rlrun.core.errors import InputError, suggest
from rlrun.core.imports import import_object
from rlrun.core.types import Array
from rlrun.envs.building import instantiated
from rlrun.networks.encoder import Memory

Term = Callable[["Steps"], Tensor]


class _Info(dict[str, Tensor]):
    def __missing__(self, key: str) -> Tensor:
        raise LookupError(f"steps.info has no {key!r}. Add env.record=[{','.join([*self, key])}]. {suggest(key, self)}")


class Steps:
    """What a term is given. Each member has the axes (batch, time, …), and is made only if it is asked for."""

    def __init__(self, algorithm: Algorithm, batch: Batch) -> None:
        self._algorithm = algorithm
        self._batch = batch

    def _tensor(self, rows: Array, dtype: Any) -> Tensor:
        """A sequence's last row starts no step."""
        return self._batch.tensor(rows[:, :-1].astype(dtype))

    @cached_property
    def valid(self) -> Tensor:
        return self._tensor(self._batch.sequences.mask_bt, bool)

    @cached_property
    def time(self) -> Tensor:
        return self._tensor(self._batch.sequences.time_bt, np.int64)

    @cached_property
    def observation(self) -> Any:
        parts = [self._tensor(part, np.float32) for part in self._batch.sequences.observation]
        return self._algorithm.encoder.observations.nest(parts)

    @cached_property
    def info(self) -> Mapping[str, Tensor]:
        return _Info({key: self._tensor(rows, np.float32) for key, rows in self._batch.sequences.info.items()})

    @cached_property
    def output(self) -> Tensor:
        encoded_btf = self._batch.encoded_btf[:, :-1]
        legal_bta = self._batch.sequences.legal_bta
        legal = None if legal_bta is None else self._tensor(legal_bta, bool).flatten(0, 1)
        return self._algorithm.output(encoded_btf.flatten(0, 1), legal).reshape(*encoded_btf.shape[:2], -1)

    def _memory(self, member: str) -> Memory:
        if not isinstance(memory := self._algorithm.encoder.memory, Memory):
            raise LookupError(f"steps.{member} needs an agent with a cell, such as agent=lstm_sac.")
        return memory

    @cached_property
    def activity(self) -> Tensor:
        self._memory("activity")
        return self._algorithm.encoder.activity(self._batch.encoded_btf[:, :-1])

    @cached_property
    def squared_weights(self) -> Tensor:
        """One number."""
        return losses.weight_penalty([self._algorithm.encoder.memory, self._algorithm.actor])

    @cached_property
    def squared_jacobian(self) -> Tensor:
        """One number."""
        memory, batch = self._memory("squared_jacobian"), self._batch
        input_bti = batch.input_bti.detach()
        states = [batch.first_state]
        with torch.no_grad():
            for input_bi in input_bti[:, :-1].unbind(1):
                states.append(memory.cell(input_bi, states[-1])[1])
        state_jm = batch.at_start(torch.stack(states, dim=1))
        return losses.jacobian_penalty(memory.cell, batch.at_start(input_bti), state_jm, batch.noise(memory.state_size))


def build_terms(terms: Mapping[str, Mapping[str, Any]]) -> dict[str, Term]:
    built: dict[str, Term] = {}
    for name, node in terms.items():
        key = f"agent.terms.{name}"
        function = import_object(node["_target_"], key)
        if not callable(function):
            raise InputError(f"{key}={node['_target_']} is not a function.")
        arguments = {argument: value for argument, value in node.items() if argument != "_target_"}
        built[name] = functools.partial(function, **instantiated(arguments, key))
    return built
