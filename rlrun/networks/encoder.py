"""From an env's raw observation to the vector that an algorithm's networks read."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from rlrun.envs.spaces import ObservationCodec
from rlrun.networks.config import MemoryConfig, NetworkConfig
from rlrun.networks.modules import as_tensors, build_cell, build_features, size_of, unroll
from rlrun.networks.scaling import Scaling


class NoMemory(nn.Module):
    """An input starts with the observation's features, and this passes on only those."""

    state_size = 0

    def __init__(self, feature_size: int) -> None:
        super().__init__()
        self.feature_size = feature_size
        self.output_size = feature_size

    def forward(self, input_bi: Tensor, state_bm: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the next state."""
        return input_bi, state_bm

    def unroll(self, input_bti: Tensor, state_bm: Tensor | None = None) -> Tensor:
        """The output at each step, from `state_bm` or else from zeros."""
        return input_bti[..., : self.feature_size]


class Memory(NoMemory):
    """Gives its cell's output, then a shortcut from the current observation's features."""

    def __init__(self, config: MemoryConfig, feature_size: int, action_size: int) -> None:
        super().__init__(feature_size)
        self.cell = build_cell(config, feature_size + action_size + config.reward_input)
        self.state_size = size_of(self.cell, "state_size")
        self.output_size = config.hidden + feature_size
        self.hidden = config.hidden
        self.probe: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None = None
        """Takes the cell's steps in its place, while acting."""

    def forward(self, input_bi: Tensor, state_bm: Tensor) -> tuple[Tensor, Tensor]:
        output_bh, state_bm = (self.probe or self.cell)(input_bi, state_bm)
        return torch.cat([output_bh, input_bi[:, : self.feature_size]], dim=-1), state_bm

    def unroll(self, input_bti: Tensor, state_bm: Tensor | None = None) -> Tensor:
        if state_bm is None:
            state_bm = input_bti.new_zeros(len(input_bti), self.state_size)
        output_bth = unroll(self.cell, input_bti, state_bm)
        return torch.cat([output_bth, input_bti[..., : self.feature_size]], dim=-1)


class Encoder(nn.Module):
    """Running scales, then a features module, then any recurrent cell."""

    def __init__(self, config: NetworkConfig, observations: ObservationCodec, action_size: int) -> None:
        super().__init__()
        self.observations = observations
        self.scaling = Scaling(config, observations)
        self.features = build_features(config, observations)
        self.feature_size = size_of(self.features, "output_size")
        self.features_learn = any(parameter.requires_grad for parameter in self.features.parameters())
        self.memory = NoMemory(self.feature_size)
        self.is_recurrent = config.memory is not None
        self.reads_reward = False
        if config.memory:
            self.memory = Memory(config.memory, self.feature_size, action_size)
            self.reads_reward = config.memory.reward_input
        self.output_size = self.memory.output_size
        self.state_size = self.memory.state_size

    def perceive(self, observation: list[Tensor]) -> Tensor:
        """The features of a batch of observations, each part in its own shape and type."""
        feature_bf: Tensor = self.features(as_tensors(self.observations, self.scaling.forward(observation)))
        return feature_bf

    def join(self, feature: Tensor, previous_action: Tensor, previous_reward: Tensor | None) -> Tensor:
        """The memory's input, for any leading axes."""
        if not self.is_recurrent:
            return feature
        pieces = [feature, previous_action]
        if self.reads_reward:
            assert previous_reward is not None
            pieces.append(previous_reward[..., None] * self.scaling.reward_scale)
        return torch.cat(pieces, dim=-1)

    def activity(self, encoded: Tensor) -> Tensor:
        """The cell's share of the output."""
        return encoded[..., : -self.feature_size]
