"""What every group's networks have: a policy, which is all that playing needs."""

from abc import ABC, abstractmethod

from rlrun.core.seeding import derive_seed
from rlrun.core.stats import RunningMoments
from rlrun.core.types import Array, Rng
from rlrun.teams.config import TeamAgent
from rlrun.teams.distribution import ActionLayout
from rlrun.teams.framework import Tensor, tf
from rlrun.teams.inputs import Inputs
from rlrun.teams.network import Design, Network, Sequences


class Networks(ABC):
    """The weights are one vector, whose first `policy_size` are the policy's."""

    def __init__(self, config: TeamAgent, inputs: Inputs, seed: int, further_outputs: int = 0) -> None:
        self._normalizes = config.normalizes
        self._observation_size = inputs.group.observation_size
        self.actions = ActionLayout(inputs.group)
        design = Design(config.layers, config.activation, config.cell, self.actions.outputs + further_outputs)
        self.policy = Network(config, inputs, design, derive_seed(seed, "policy"))
        self.parts = [self.policy]
        self.policy_size = self.policy.size

    @property
    def memory_shape(self) -> tuple[int, int]:
        return self.policy.memory_shape[0], sum(part.memory_shape[1] for part in self.parts)

    @abstractmethod
    def initial_weights(self, rng: Rng) -> Array: ...

    @abstractmethod
    def decide(self, policy_weights: Tensor, seen: Sequences) -> tuple[Tensor, Tensor, Tensor]:
        """The distribution's parameters, the network's other outputs, and the policy's memory."""

    def scaled(self, scaling_2i: Tensor, seen: Sequences) -> Sequences:
        """As float32, and normalised."""

        def scale(values: Tensor, shift_and_scale: Tensor) -> Tensor:
            if self._normalizes and values.shape[-1]:
                # Before float32, which would lose a small change in a large number.
                dtype = tf.float64 if values.dtype == tf.float64 else tf.float32
                shift_and_scale = tf.cast(shift_and_scale, dtype)
                values = (tf.cast(values, dtype) - shift_and_scale[0]) * shift_and_scale[1]
                values = tf.clip_by_value(values, -RunningMoments.CLIP, RunningMoments.CLIP)
            return tf.cast(values, tf.float32)

        return seen._replace(
            observation_btno=scale(seen.observation_btno, scaling_2i[:, : self._observation_size]),
            joint_btj=scale(seen.joint_btj, scaling_2i[:, self._observation_size :]),
        )
