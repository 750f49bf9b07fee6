"""Cells and features modules as users write them, sound and broken. None imports rlrun."""

import torch
from torch import nn


class Leaky(nn.Module):
    """Has frozen, unused and integer parameters, dropout, and a state that is not its output."""

    def __init__(self, inputs, hidden, leak=0.5, dropout=0.0):
        super().__init__()
        self.state_size, self.leak = 2 * hidden, leak
        self.unused = nn.Linear(3, 5)
        self.reservoir = nn.Linear(2 * hidden, 2 * hidden).requires_grad_(False)
        self.order = nn.Parameter(torch.arange(hidden), requires_grad=False)
        self.write, self.read = nn.Linear(inputs, 2 * hidden), nn.Linear(2 * hidden, hidden)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, state):
        state = state + self.leak * (torch.tanh(self.dropout(self.write(x)) + self.reservoir(state)) - state)
        return self.read(state)[:, self.order], state


class Rotating(nn.Module):
    def __init__(self, inputs, hidden):
        super().__init__()
        self.state_size, self.write = 2 * hidden, nn.Linear(inputs, hidden)
        self.turn = nn.Parameter(0.5 * torch.randn(hidden, dtype=torch.complex64))

    def forward(self, x, state):
        turned = torch.complex(*state.chunk(2, dim=-1)) * self.turn + self.write(x)
        return turned.real, torch.cat([turned.real, turned.imag], dim=-1).tanh()


class Branching(Leaky):
    def forward(self, x, state):
        output, state = super().forward(x, state)
        return (output if torch.isfinite(x).all().item() else 0 * output), state


class Broken(Leaky):
    def __init__(self, inputs, hidden, fault):
        super().__init__(inputs, hidden)
        self.fault = fault
        if fault == "no_size":
            del self.state_size
        if fault == "unroll":
            self.unroll = lambda x, state: torch.zeros(*x.shape[:2], hidden)

    def forward(self, x, state):
        output, next_state = super().forward(x, state)
        if self.fault == "raises":
            raise ZeroDivisionError("a slip")
        return {
            "lone": output,
            "output": (next_state, next_state),
            "state": (output, output),
            "double": (output.double(), next_state),
            "mixes": (output + 9 * output.sum(dim=0), next_state),
        }.get(self.fault, (output, next_state))


class Embedding(nn.Module):
    """For any Box, with batch norm."""

    def __init__(self, observation_space, size=6, claims=None):
        super().__init__()
        self.output_size = claims or size
        inputs = torch.Size(observation_space.shape).numel()
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(inputs, size), nn.BatchNorm1d(size), nn.Tanh())

    def forward(self, observation):
        assert observation.dtype == torch.float32
        return self.layers(observation)


class Brightness(nn.Module):
    """Of each half of a Beacon's picture, which must arrive in its own shape and scale."""

    output_size = 2

    def __init__(self, observation_space):
        super().__init__()

    def forward(self, observation):
        return torch.stack([half.amax(dim=(1, 2, 3)) for half in observation["picture"].chunk(2, dim=2)], dim=1) / 255
