"""A group's actions: a softmax, or a Gaussian, for each entry of each agent's action.

A distribution's parameters have the axes (…, agent, entry, k). k holds the logits, or the mean and the log of the
standard deviation. Each figure is summed over an agent's entries, so it has the axes (…, agent).
"""

import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from rlrun.core.types import Array, Rng
from rlrun.teams.envs.base import Team
from rlrun.teams.framework import Tensor, tf

IMPOSSIBLE = -1e9
"""Added to an illegal action's logit. It is finite, so that no gradient is NaN."""


class Factored(ABC):
    """`counts` is 1 for the entries that count, and 0 for padding and for agents that are absent."""

    def __init__(self, counts: Tensor) -> None:
        self._counts = counts

    def _summed(self, values: Tensor) -> Tensor:
        return tf.reduce_sum(values * self._counts, -1)

    @abstractmethod
    def log_probabilities(self, action: Tensor) -> Tensor: ...

    @abstractmethod
    def entropies(self) -> Tensor: ...

    @abstractmethod
    def kls(self, other: Self) -> Tensor:
        """KL(self ‖ other)."""


class Categorical(Factored):
    def __init__(self, logits: Tensor, counts: Tensor = 1.0) -> None:
        super().__init__(counts)
        self._log = tf.nn.log_softmax(logits)

    def log_probabilities(self, action: Tensor) -> Tensor:
        chosen = tf.one_hot(action, self._log.shape[-1])
        return self._summed(tf.reduce_sum(tf.math.multiply_no_nan(self._log, chosen), -1))

    def entropies(self) -> Tensor:
        return -self._expected(self._log)

    def kls(self, other: Self) -> Tensor:
        return self._expected(self._log - other._log)

    def _expected(self, values: Tensor) -> Tensor:
        """With 0 log 0 = 0."""
        return self._summed(tf.reduce_sum(tf.math.multiply_no_nan(values, tf.exp(self._log)), -1))


class Gaussian(Factored):
    """Of the action before it is clipped to its bounds, which is left to the env's side."""

    def __init__(self, parameters: Tensor, counts: Tensor = 1.0) -> None:
        super().__init__(counts)
        self._mean, self._log_std = tf.unstack(parameters, axis=-1)

    def _half_square(self, values: Tensor) -> Tensor:
        return tf.square((values - self._mean) * tf.exp(-self._log_std)) / 2

    def log_probabilities(self, action: Tensor) -> Tensor:
        return -self._summed(self._half_square(action) + self._log_std + math.log(2 * math.pi) / 2)

    def entropies(self) -> Tensor:
        return self._summed(self._log_std + math.log(2 * math.pi * math.e) / 2)

    def kls(self, other: Self) -> Tensor:
        log_ratio = self._log_std - other._log_std
        return self._summed(other._half_square(self._mean) + (tf.exp(2 * log_ratio) - 1) / 2 - log_ratio)


class ActionLayout:
    """How the actions of a group's agents, which may differ in size, fit into arrays of one shape."""

    def __init__(self, group: Team) -> None:
        self.is_continuous, entries = group.actions[0].is_continuous, group.action_width
        self.dtype = np.float32 if self.is_continuous else np.int32
        self.exists_nd = np.array([np.arange(entries) < one.width for one in group.actions], np.float32)
        count_nd = np.array([one.counts + [1] * (entries - len(one.counts)) for one in group.actions])
        self.shape = (entries, 2 if self.is_continuous else int(count_nd.max()))
        """Of one agent's parameters."""
        self.outputs = entries if self.is_continuous else math.prod(self.shape)
        value_k = np.arange(self.shape[1])
        self._allowed_ndk = np.where(value_k < count_nd[..., None], 0, IMPOSSIBLE).astype(np.float32)
        first_nd = count_nd.cumsum(axis=1) - count_nd
        # Where each logit's flag lies in a mask.
        self._flag_ndk = np.minimum(first_nd[..., None] + value_k, group.flag_count - 1)
        self._is_flagged_ndk = (self._allowed_ndk == 0) * self.exists_nd[..., None] * np.float32(IMPOSSIBLE)

    def logits(self, output_btno: Tensor, legal_btnl: Tensor) -> Tensor:
        logit_btndk = tf.reshape(output_btno, (-1, *output_btno.shape[1:3], *self.shape))
        if self._allowed_ndk.any():
            logit_btndk += self._allowed_ndk
        if not (width := legal_btnl.shape[-1]):
            return logit_btndk
        flag_btf = tf.reshape(tf.cast(legal_btnl, tf.float32), (-1, legal_btnl.shape[1], len(self.exists_nd) * width))
        place_ndk = self._flag_ndk + width * np.arange(len(self.exists_nd))[:, None, None]
        return logit_btndk + (1 - tf.gather(flag_btf, place_ndk, axis=2)) * self._is_flagged_ndk

    def distribution(self, parameter_btndk: Tensor, alive_btn: Tensor) -> Factored:
        kind = Gaussian if self.is_continuous else Categorical
        return kind(parameter_btndk, alive_btn[..., None] * self.exists_nd)

    def choose(self, parameter_bndk: Array, rng: Rng | None) -> Array:
        """A sample for every agent at once; without `rng`, the likeliest actions."""
        if self.is_continuous:
            mean_bnd, log_std_bnd = np.moveaxis(parameter_bndk, -1, 0)
            noise_bnd = 0 if rng is None else rng.standard_normal(mean_bnd.shape, np.float32)
            return np.asarray(mean_bnd + np.exp(log_std_bnd) * noise_bnd)
        if rng is not None:
            # The Gumbel-max trick. A draw of 0 would rule out an action, perhaps the only legal one.
            uniform_bndk = np.maximum(rng.random(parameter_bndk.shape, np.float32), np.float32(1e-30))
            parameter_bndk = parameter_bndk - np.log(-np.log(uniform_bndk))
        return np.asarray(parameter_bndk.argmax(axis=-1))
