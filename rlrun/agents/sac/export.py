"""The actor as an ONNX graph, with its scaling inside. It is `Player.act`, written in ONNX's operators."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.agents.sac.player import LOG_STD_RANGE, Player
from rlrun.agents.sac.policy import SacPolicy
from rlrun.config.run import RunConfig
from rlrun.core.errors import import_extra
from rlrun.core.files import replacing
from rlrun.core.types import State
from rlrun.core.version import __version__
from rlrun.envs.spaces import ActionCodec, Space

NAME = "policy.onnx"
_OPSET, _IR_VERSION = 17, 8


class Graph:
    """Values are known by name; an array given in place of a name becomes a constant."""

    def __init__(self) -> None:
        self.onnx = import_extra("onnx", "Exporting SAC", "onnx")
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._ports: dict[str, list[Any]] = {"inputs": [], "outputs": []}

    def code(self, dtype: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _port(self, side: str, name: str, shape: tuple[int, ...], dtype: Any) -> str:
        self._ports[side].append(self.onnx.helper.make_tensor_value_info(name, self.code(dtype), ["batch", *shape]))
        return name

    def input(self, name: str, shape: tuple[int, ...], dtype: Any = np.float32) -> str:
        return self._port("inputs", name, shape, dtype)

    def output(self, name: str, value: str, shape: tuple[int, ...], dtype: Any = np.float32) -> None:
        shaped = self("Reshape", self("Cast", value, to=self.code(dtype)), [-1, *shape])
        self._nodes.append(
            self.onnx.helper.make_node("Identity", [shaped], [self._port("outputs", name, shape, dtype)])
        )

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self._constants.append(self.onnx.numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        name = f"{operator}{len(self._nodes)}"
        self._nodes.append(self.onnx.helper.make_node(operator, list(map(self._named, inputs)), [name], **attributes))
        return name

    def columns(self, value: str, start: int, stop: int) -> str:
        return self("Slice", value, [start], [stop], [1])

    def affine(self, value: str, matrix: Any, bias: Any) -> str:
        return self("Add", self("MatMul", value, matrix), bias)

    def one_hot(self, index: str, count: int) -> str:
        return self("OneHot", index, [count], [0.0, 1.0])

    def save(self, path: Path) -> None:
        helper = self.onnx.helper
        graph = helper.make_graph(self._nodes, "policy", initializer=self._constants, **self._ports)
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="rlrun",
            producer_version=__version__,
        )
        self.onnx.checker.check_model(model, full_check=True)
        with replacing(path) as partial:
            partial.write_bytes(model.SerializeToString())


def _observe(g: Graph, space: Space, name: str) -> list[str]:
    """An input for each simple space within `space`, flattened as `ObservationCodec` does."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return [vector for key, part in parts for vector in _observe(g, part, f"{name}.{key}")]
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return [g("Reshape", g.input(name, space.shape or ()), [-1, spaces.flatdim(space)])]
    counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    indices = g("Reshape", g("Sub", g.input(name, space.shape or (), np.int64), space.start), [-1, len(counts)])
    return [g.one_hot(g("Gather", indices, place, axis=1), count) for place, count in enumerate(counts)]


def _recur(g: Graph, player: Player, inputs: str, state: str) -> list[str]:
    """The parts of the next recurrent state; the first is the output."""
    h, weights = player.hidden, player.weights
    driven, recurred = (
        g.affine(value, weights[f"encoder.rnn.weight_{side}_l0"].T, weights[f"encoder.rnn.bias_{side}_l0"])
        for side, value in (("ih", inputs), ("hh", g.columns(state, 0, h)))
    )
    total = g("Add", driven, recurred)
    if player.cell == "rnn":
        return [g("Tanh", total)]

    def part(value: str, number: int) -> str:
        return g.columns(value, number * h, (number + 1) * h)

    gates = g("Sigmoid", total)
    if player.cell == "gru":
        candidate = g("Tanh", g("Add", part(driven, 2), g("Mul", part(gates, 0), part(recurred, 2))))
        return [g("Add", candidate, g("Mul", part(gates, 1), g("Sub", part(state, 0), candidate)))]
    cell = g("Add", g("Mul", part(gates, 1), part(state, 1)), g("Mul", part(gates, 0), g("Tanh", part(total, 2))))
    return [g("Mul", part(gates, 3), g("Tanh", cell)), cell]


def _act(g: Graph, codec: ActionCodec, scores: str, noise: str | None) -> str:
    """Writes the env's action, and gives the network's own form of it."""
    space = codec.space
    if isinstance(space, spaces.Box):
        raw = g.columns(scores, 0, codec.size)
        if noise:
            spread = g("Exp", g("Clip", g.columns(scores, codec.size, 2 * codec.size), *LOG_STD_RANGE))
            raw = g("Add", raw, g("Mul", spread, noise))
        action = g("Tanh", raw)
        scaled = g("Add", g("Mul", action, codec.radius), codec.centre)
        g.output("action", g("Min", g("Max", scaled, space.low.ravel()), space.high.ravel()), space.shape)
        return action
    choice = g("ArgMax", g("Add", scores, noise) if noise else scores, axis=1, keepdims=0)
    table = np.array([codec.decode(np.arange(codec.size) == index) for index in range(codec.size)])
    g.output("action", g("Gather", table, choice), table.shape[1:], np.int64)
    return g.one_hot(choice, codec.size)


def export(config: RunConfig, state: State, path: Path) -> None:
    policy, g = SacPolicy(config, state), Graph()
    player, scaling, size = policy.player, policy.player.inputs, policy.actions.size
    flat = g("Concat", *_observe(g, policy.observations.space, "observation"), axis=1)
    values = g("Min", g("Max", g("Mul", g("Sub", flat, scaling.shift), scaling.scale), -scaling.limit), scaling.limit)
    memory, width = [], player.blank_state().shape[1]
    if player.cell:
        # The previous action rides at the end of the state, so that callers have one thing to pass back.
        previous = g.input("state", (width + size,))
        inputs = [values, g.columns(previous, width, width + size)]
        if scaling.with_reward:
            inputs.append(g("Mul", g("Unsqueeze", g.input("reward", ()), [1]), scaling.reward_scale))
        memory = _recur(g, player, g("Concat", *inputs, axis=1), previous)
        values = g("Concat", memory[0], values, axis=1)
    for layer, (matrix, bias) in enumerate(player.head_layers()):
        values = g.affine(g("Relu", values) if layer else values, matrix, bias)
    action = _act(g, policy.actions, values, None if config.eval.deterministic else g.input("noise", (size,)))
    if player.cell:
        g.output("next_state", g("Concat", *memory, action, axis=1), (width + size,))
    g.save(path)
