"""Watching a cell while it acts, and silencing some of its units."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral

import torch
from torch import Tensor

from rlrun.core.errors import InputError
from rlrun.core.types import Array
from rlrun.networks.encoder import Memory


class Probe:
    def __init__(self, memory: Memory, lesion: Iterable[int] = ()) -> None:
        self._memory = memory
        self._silent_state = getattr(memory.cell, "silent_state", 0.0)
        self.lesion = list(lesion)
        self.heard: dict[str, Array] = {}
        """Of the latest step: what the cell read, and its output."""
        for unit in self.lesion:
            if isinstance(unit, bool) or not (isinstance(unit, Integral) and 0 <= unit < memory.hidden):
                raise InputError(f"A lesion names the unit {unit}, but the cell's units are 0 to {memory.hidden - 1}.")
        blocks, spare = divmod(memory.state_size, memory.hidden)
        if self.lesion and spare and self._silent_state is not None:
            raise InputError(
                f"A lesion cannot tell which of the cell's {memory.state_size} state entries belong to each of its "
                f"{memory.hidden} units. Make the state whole blocks of one entry a unit."
            )
        self._is_silent_h = torch.zeros(memory.hidden, dtype=torch.bool)
        self._is_silent_h[self.lesion] = True
        self._is_silent_m = self._is_silent_h.repeat(blocks)

    def _silenced(self, state_bm: Tensor) -> Tensor:
        if not self.lesion or self._silent_state is None:
            return state_bm
        return state_bm.masked_fill(self._is_silent_m.to(state_bm.device), self._silent_state)

    def _step(self, input_bi: Tensor, state_bm: Tensor) -> tuple[Tensor, Tensor]:
        output_bh, state_bm = self._memory.cell(input_bi, self._silenced(state_bm))
        output_bh = output_bh.masked_fill(self._is_silent_h.to(output_bh.device), 0)
        self.heard = {"inputs": input_bi.numpy(force=True), "activity": output_bh.numpy(force=True)}
        return output_bh, self._silenced(state_bm)

    @contextmanager
    def attached(self) -> Iterator[None]:
        self._memory.probe = self._step
        try:
            yield
        finally:
            self._memory.probe = None
