"""The policy and its baseline, as pure functions of flat weight vectors, which is what TRPO needs."""

import math
from itertools import pairwise

import numpy as np

from rlrun.core.stats import RunningMoments
from rlrun.core.types import Array, Rng
from rlrun.families.pursuit.config import TeamAgent
from rlrun.families.pursuit.envs.base import Team
from rlrun.families.pursuit.framework import Tensor, tf

_IMPOSSIBLE = -1e9


class TeamMlp:
    """Maps (b, n, o) to (b, n, outputs), under any of the three controls."""

    def __init__(self, config: TeamAgent, team: Team, layers: list[int], outputs: int) -> None:
        self._config, self._agents, self._outputs = config, len(team.names), outputs
        together = self._agents if config.control == "central" else 1
        copies = (self._agents,) if config.control == "concurrent" else ()
        widths = [team.observation_size * together + config.agent_id * self._agents, *layers, outputs * together]
        self._shapes = [
            shape
            for fan_in, fan_out in pairwise(widths)
            for shape in ((*copies, fan_in, fan_out), (*copies, 1, fan_out) if copies else (fan_out,))
        ]
        self.size = sum(map(math.prod, self._shapes))

    def initial_weights(self, rng: Rng) -> Array:
        """The output layer starts at zero, so the first policy is uniform."""
        parts = [np.zeros(shape) for shape in self._shapes]
        gain = 2 if self._config.activation == "relu" else 1
        for matrix in parts[:-2:2]:
            matrix[:] = rng.normal(0, math.sqrt(gain / matrix.shape[-2]), matrix.shape)
        return np.concatenate([part.ravel() for part in parts], dtype=np.float32)

    def __call__(self, weights: Tensor, input_bno: Tensor) -> Tensor:
        config = self._config
        pieces = tf.split(weights, [math.prod(shape) for shape in self._shapes])
        parts = [tf.reshape(piece, shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
        if config.agent_id:
            input_bno = tf.concat([input_bno, tf.eye(self._agents, batch_shape=tf.shape(input_bno)[:1])], -1)
        separate = config.control == "concurrent"
        values = tf.transpose(input_bno, (1, 0, 2)) if separate else tf.reshape(input_bno, (-1, self._shapes[0][0]))
        for layer, (matrix, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            values = (getattr(tf.nn, config.activation)(values) if layer else values) @ matrix
            values = values + bias if separate else tf.nn.bias_add(values, bias)
        return tf.transpose(values, (1, 0, 2)) if separate else tf.reshape(values, (-1, self._agents, self._outputs))


class Networks:
    """The weights are one vector: the policy's, then the baseline's if it has a network of its own."""

    def __init__(self, config: TeamAgent, team: Team) -> None:
        self._normalize, counts = config.normalize_observations, team.action_counts
        self.actions = int(counts.max())
        self._allowed_na = np.where(np.arange(self.actions) < counts[:, None], 0, _IMPOSSIBLE).astype(np.float32)
        one_trunk = config.algorithm == "ppo" and config.baseline_layers is None
        self.policy = TeamMlp(config, team, config.layers, self.actions + one_trunk)
        layers = config.layers if config.baseline_layers is None else config.baseline_layers
        self.baseline = None if one_trunk else TeamMlp(config, team, layers, 1)

    def initial_weights(self, rng: Rng) -> Array:
        return np.concatenate([mlp.initial_weights(rng) for mlp in (self.policy, self.baseline) if mlp])

    def inputs(self, scaling_2o: Tensor, observation_bno: Tensor) -> Tensor:
        input_bno = tf.cast(observation_bno, tf.float32)
        if self._normalize:
            limit = RunningMoments.CLIP
            input_bno = tf.clip_by_value((input_bno - scaling_2o[0]) * scaling_2o[1], -limit, limit)
        return input_bno

    def logits(self, policy_weights: Tensor, input_bno: Tensor) -> Tensor:
        return self._masked(self.policy(policy_weights, input_bno)[..., : self.actions])

    def _masked(self, logit_bna: Tensor) -> Tensor:
        return logit_bna + self._allowed_na if self._allowed_na.any() else logit_bna

    def __call__(self, weights: Tensor, input_bno: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and values in standardised units."""
        if self.baseline is None:
            logit_bna, value_bn1 = tf.split(self.policy(weights, input_bno), [self.actions, 1], -1)
            return self._masked(logit_bna), tf.squeeze(value_bn1, -1)
        policy_weights, baseline_weights = tf.split(weights, [self.policy.size, self.baseline.size])
        return self.logits(policy_weights, input_bno), tf.squeeze(self.baseline(baseline_weights, input_bno), -1)
