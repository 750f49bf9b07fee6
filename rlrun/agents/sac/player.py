"""The actor's single step, in NumPy: for one observation, PyTorch's cost per call is most of the time.

Axes are as in `networks`, whose `Actor` this mirrors.
"""

import numpy as np

from rlrun.agents.sac.inputs import Inputs
from rlrun.config.sac import RecurrentSac, Sac
from rlrun.core.types import Array, Rng
from rlrun.envs.gym import Episodes

LOG_STD_RANGE = (-5.0, 2.0)


def _sigmoid(values: Array) -> Array:
    squashed: Array = np.tanh(0.5 * values)
    return 0.5 + 0.5 * squashed


class Player:
    """The caller keeps the recurrent state, so none can leak between episodes."""

    def __init__(self, config: Sac, discrete: bool, inputs: Inputs, weights: dict[str, Array]) -> None:
        self.inputs, self.weights, self.discrete = inputs, weights, discrete
        self.cell = config.cell if isinstance(config, RecurrentSac) else None
        self.hidden = config.hidden if isinstance(config, RecurrentSac) else 0
        self._depth = len(config.layers) + 1

    def blank_state(self, count: int = 1) -> Array:
        return np.zeros((count, self.hidden * (2 if self.cell == "lstm" else 1)), np.float32)

    def noise(self, rng: Rng, size: int) -> Array:
        draw = rng.gumbel if self.discrete else rng.normal
        return draw(size=(1, size)).astype(np.float32)

    def input_of(self, envs: list[Episodes]) -> Array:
        return self.inputs.join(
            np.array([env.observation for env in envs]),
            np.array([env.previous_action for env in envs]),
            np.array([env.reward for env in envs], np.float32),
        )

    def head_layers(self) -> list[tuple[Array, Array]]:
        return [(self.weights[f"head.weight{i}"][0], self.weights[f"head.bias{i}"][0]) for i in range(self._depth)]

    def act(self, input_ni: Array, state_ns: Array, noise_na: Array | None) -> tuple[Array, Array]:
        """Actions, the likeliest if there is no noise, and next states."""
        values_nf = input_ni[:, : self.inputs.observation_size]
        if self.cell:
            state_ns = self._recur(input_ni, state_ns)
            values_nf = np.concatenate([state_ns[:, : self.hidden], values_nf], axis=1)
        for index, (weight, bias) in enumerate(self.head_layers()):
            values_nf = (np.maximum(values_nf, 0) if index else values_nf) @ weight + bias
        if self.discrete:
            choice_n = (values_nf if noise_na is None else values_nf + noise_na).argmax(axis=1)
            return (np.arange(values_nf.shape[1]) == choice_n[:, None]).astype(np.float32), state_ns
        size = values_nf.shape[1] // 2
        raw_na = values_nf[:, :size]
        if noise_na is not None:
            raw_na = raw_na + np.exp(values_nf[:, size:].clip(*LOG_STD_RANGE)) * noise_na
        return np.tanh(raw_na), state_ns

    def _recur(self, input_ni: Array, state_ns: Array) -> Array:
        weights, h = self.weights, self.hidden
        driven = input_ni @ weights["encoder.rnn.weight_ih_l0"].T + weights["encoder.rnn.bias_ih_l0"]
        recurred = state_ns[:, :h] @ weights["encoder.rnn.weight_hh_l0"].T + weights["encoder.rnn.bias_hh_l0"]
        total: Array = driven + recurred
        if self.cell == "rnn":
            return np.asarray(np.tanh(total))
        gates = _sigmoid(total)
        if self.cell == "gru":
            candidate: Array = np.tanh(driven[:, 2 * h :] + gates[:, :h] * recurred[:, 2 * h :])
            return np.asarray(candidate + gates[:, h : 2 * h] * (state_ns - candidate))
        cell_nh = gates[:, h : 2 * h] * state_ns[:, h:] + gates[:, :h] * np.tanh(total[:, 2 * h : 3 * h])
        return np.concatenate([gates[:, 3 * h :] * np.tanh(cell_nh), cell_nh], axis=1)
