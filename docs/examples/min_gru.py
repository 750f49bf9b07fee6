import torch
from torch import nn


class MinGru(nn.Module):
    """The minimal GRU of Feng et al. (2024), whose gate and candidate read the input alone."""

    def __init__(self, inputs, hidden, width=64):
        super().__init__()
        self.state_size = hidden
        self.read = nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, 2 * hidden))

    def forward(self, x, state):
        gate, candidate = self.read(x).chunk(2, dim=-1)
        state = torch.lerp(state, candidate, gate.sigmoid())
        return state, state
