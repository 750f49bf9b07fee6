"""What a loss is given: the steps to learn from, without the burn-in and padding of their sequences."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from rlrun.agents import losses
from rlrun.core.errors import RunError
from rlrun.core.types import Array, Rng
from rlrun.experience.returns import SeenReturns
from rlrun.experience.rows import Sequences
from rlrun.networks.encoder import Encoder

_NUMBERS_AT_ONCE = 2**22
"""A much larger array of pixels is mapped afresh from the system at every update, which costs a quarter more."""
_LARGEST_RETURN = 1e19
"""Its square is about the most that float32 holds."""
_ROOM = 1.25
"""Atoms reach this far past the largest return, which a better policy will exceed."""
_WORST_SHARE = 0.9
"""A sequence's error is mostly that of its worst step (Kapturowski et al. 2019)."""
Method = TypeVar("Method", bound=Callable[..., Any])


def once_a_batch(method: Method) -> Method:
    """For a method whose last argument is a batch. The result has its gradient, whoever asks first."""

    @functools.wraps(method)
    def remembered(*arguments: Any) -> Any:
        batch = arguments[-1]
        if method in batch.known:
            return batch.known[method]
        if torch.is_grad_enabled() != batch.learns:
            with torch.set_grad_enabled(batch.learns):
                return remembered(*arguments)
        return batch.known.setdefault(method, method(*arguments))

    return remembered  # type: ignore[return-value]


@dataclass
class Context:
    """What all of a run's batches share."""

    encoder: Encoder
    device: torch.device
    gamma: float
    returns: SeenReturns
    rng: Rng
    may_split: bool
    """False for a user's features module, which may keep statistics of a whole batch."""
    n_step: int = 1
    """Within sequences. Single transitions come from replay with theirs."""


@dataclass
class Batch:
    """A step leads from one row of `sequences` to the next. Each public member has a row for each step."""

    sequences: Sequences
    context: Context
    learns: bool = True
    prepared: dict[str, Tensor] = field(default_factory=dict)
    known: dict[Any, Any] = field(default_factory=dict)
    errors: Tensor | None = None
    """What `average` was told."""

    def __post_init__(self) -> None:
        sequences = self.sequences
        width = sequences.mask_bt.shape[1]
        self._start_j = start_j = np.flatnonzero(sequences.mask_bt)
        self._sequence_j, time_j = np.divmod(start_j, width)
        self._start = self._sequence_j, time_j
        self._end = end = self._sequence_j, time_j + 1
        self.reward_scale = self.context.encoder.scaling.reward_scale.item()
        self.action = self.tensor(sequences.previous_action_bta[end])
        reward_j, span = sequences.previous_reward_bt[end], sequences.span_b
        if self.context.n_step > 1:
            reward_j, span = self._over_n_steps(reward_j)
            self._end = end = self._sequence_j, time_j + span
        self._starts = self.tensor(start_j)
        self._ends = self.tensor(self._sequence_j * width + end[1])
        self.reward = self.tensor(reward_j * np.float32(self.reward_scale))
        self.discount = self.tensor((~sequences.terminated_bt[end] * self.context.gamma**span).astype(np.float32))
        self.legal: Tensor | None = None
        self.next_legal: Tensor | None = None
        if sequences.legal_bta is not None:
            self.legal = self.tensor(sequences.legal_bta[sequences.mask_bt])
            self.next_legal = self.tensor(sequences.legal_bta[end])

    def _over_n_steps(self, reward_j: Array) -> tuple[Array, Array]:
        """The discounted sum of rewards from each step on, and how many steps its sequence had for that."""
        place_j = np.arange(len(self))
        left_j = self.sequences.mask_bt.sum(axis=1).cumsum()[self._sequence_j] - place_j
        ahead_t = np.arange(min(self.context.n_step, left_j.max()))
        reward_jt = reward_j.take(place_j[:, None] + ahead_t, mode="clip") * (ahead_t < left_j[:, None])
        return (reward_jt @ self.context.gamma**ahead_t).astype(np.float32), np.minimum(left_j, len(ahead_t))

    def __len__(self) -> int:
        return len(self._start_j)

    @property
    def _perceives_apart(self) -> bool:
        """Without memory, features that learn are worth computing only for the rows that are asked for."""
        return self.context.encoder.features_learn and not self.context.encoder.is_recurrent

    @property
    @once_a_batch
    def encoded(self) -> Tensor:
        return self._perceive(self._start) if self._perceives_apart else self.at_start(self.encoded_btf)

    @property
    @once_a_batch
    def next_encoded(self) -> Tensor:
        if not self._perceives_apart:
            return self.at_end(self.encoded_btf.detach())
        with torch.no_grad():
            return self._perceive(self._end)

    @property
    def time(self) -> Tensor:
        """Each step's index in its episode."""
        return self.tensor(self.sequences.time_bt[self._start].astype(np.float32))

    @property
    def is_prioritized(self) -> bool:
        return self.sequences.weight_b is not None

    def average(self, loss: Tensor, error: Tensor) -> Tensor:
        """The mean of each step's `loss`. Prioritised replay weighs them, and takes its priorities from `error`."""
        if loss.shape != (len(self),) or error.shape != (len(self),):
            raise ValueError(
                f"average takes two tensors of shape {(len(self),)}, not {(*loss.shape,)} and {(*error.shape,)}"
            )
        self.errors = error.detach()
        weight_b = self.sequences.weight_b
        return loss.mean() if weight_b is None else (loss * self.tensor(weight_b[self._sequence_j])).mean()

    def lambda_return(self, target: Tensor, next_value: Tensor, lmbda: float) -> Tensor:
        """One-step targets, each corrected by the later steps of its episode that the batch has."""
        follows_j = np.diff(self._start_j, append=-1) == 1
        if self.sequences.goes_on_b is not None:
            follows_j[self.sequences.mask_bt.sum(axis=1).cumsum() - 1] = self.sequences.goes_on_b
        longest = int(np.diff(np.flatnonzero(~follows_j), prepend=-1).max())
        decay_j = self.tensor(follows_j * np.float32(self.context.gamma * lmbda))
        return losses.lambda_return(target, next_value, decay_j, longest)

    # Below here is for rlrun's own algorithms.

    def tensor(self, array: Array) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self.context.device.type == "cpu" else tensor.to(self.context.device)

    def noise(self, columns: int) -> Tensor:
        """Standard normal. NumPy draws it, so that the stream means the same on every device."""
        return self.tensor(self.context.rng.standard_normal((len(self), columns), np.float32))

    def read_by(self, encoder: Encoder) -> "Batch":
        """The same steps, through a target network's encoder."""
        return Batch(self.sequences, replace(self.context, encoder=encoder), learns=False)

    def error_of_each_sequence(self) -> Array:
        assert self.errors is not None
        error_bt = np.zeros(self.sequences.mask_bt.shape)
        error_bt[self._start] = self.errors.abs().numpy(force=True)
        mean_b = error_bt.sum(axis=1) / self.sequences.mask_bt.sum(axis=1)
        return np.asarray(_WORST_SHARE * error_bt.max(axis=1) + (1 - _WORST_SHARE) * mean_b)

    def return_limit(self) -> float:
        """How far the atoms of a distribution of returns must reach, in scaled rewards."""
        returns = self.context.returns
        largest = returns.largest / self.context.encoder.scaling.reward_unit * self.reward_scale
        if largest > _LARGEST_RETURN:
            # The loss would stay finite for long enough to carry such a reward into the next checkpoint.
            raise RunError(f"A return of {returns.largest:.3g} is too large to learn from. Check the rewards.")
        return _ROOM * largest

    def at_start(self, values_btf: Tensor) -> Tensor:
        return values_btf.flatten(0, 1).index_select(0, self._starts)

    def at_end(self, values_btf: Tensor) -> Tensor:
        return values_btf.flatten(0, 1).index_select(0, self._ends)

    @property
    @once_a_batch
    def input_bti(self) -> Tensor:
        """What a memory reads at each row."""
        encoder, sequences = self.context.encoder, self.sequences
        if not encoder.is_recurrent:
            return self._features()
        action_bta = self.tensor(sequences.previous_action_bta)
        return encoder.join(self._features(), action_bta, self.tensor(sequences.previous_reward_bt))

    @property
    def first_state(self) -> Tensor:
        """That which the memory had when it acted, at each sequence's start."""
        return self.tensor(self.sequences.state_btm[:, 0].copy())

    @property
    @once_a_batch
    def encoded_btf(self) -> Tensor:
        return self.context.encoder.memory.unroll(self.input_bti, self.first_state)

    def _features(self) -> Tensor:
        """Shaped (b, t, f). If they learn they are most of the cost, so only rows that need a gradient get one."""
        encoder, mask_bt = self.context.encoder, self.sequences.mask_bt
        if not encoder.features_learn:
            parts = [self.tensor(np.ascontiguousarray(part)).flatten(0, 1) for part in self.sequences.observation]
            return encoder.perceive(parts).reshape(*mask_bt.shape, -1)
        if self._perceives_apart:
            return torch.stack([self.encoded, self.next_encoded], dim=1)
        reaches_a_loss_bt = np.logical_or.accumulate(mask_bt[:, ::-1], axis=1)[:, ::-1]
        learned = np.nonzero(reaches_a_loss_bt)
        last = np.arange(len(mask_bt)), reaches_a_loss_bt.sum(axis=1)
        feature_btf = torch.zeros(*mask_bt.shape, encoder.feature_size, device=self.context.device)
        with torch.no_grad():
            feature_btf[tuple(map(self.tensor, last))] = self._perceive(last)
        feature_btf[tuple(map(self.tensor, learned))] = self._perceive(learned)
        return feature_btf

    def _perceive(self, rows: tuple[Array, ...]) -> Tensor:
        """Large pictures go a few at a time."""
        observation, count = self.sequences.observation, 1
        if self.context.may_split:
            numbers = len(rows[0]) * sum(part[0, 0].size for part in observation)
            count = min(len(rows[0]), math.ceil(numbers / _NUMBERS_AT_ONCE))
        features = []
        for piece in zip(*(np.array_split(axis, count) for axis in rows), strict=True):
            features.append(self.context.encoder.perceive([self.tensor(part[piece]) for part in observation]))
        return torch.cat(features) if count > 1 else features[0]
