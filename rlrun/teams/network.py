"""One network of a group, as a pure function of a flat weight vector, which is what TRPO needs."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rlrun.core.seeding import derive_seed
from rlrun.core.types import Array, Rng
from rlrun.teams.cells import CELLS
from rlrun.teams.config import TeamAgent
from rlrun.teams.features import Features
from rlrun.teams.framework import Tensor, tf
from rlrun.teams.inputs import Inputs


class Sequences(NamedTuple):
    """What the networks read. Without a cell, each sequence is one step."""

    observation_btno: Tensor
    legal_btnl: Tensor
    joint_btj: Tensor
    continues_btn: Tensor
    """1 where the agent's next step is in the same episode."""
    memory_bnm: Tensor
    """Before the first step: the policy's, then the baseline's."""
    sighted_btn: Tensor
    """1 where the agent had an observation."""


class Design(NamedTuple):
    layers: list[int]
    activation: str
    cell: str | None
    outputs: int
    is_central: bool = False
    """It also reads what `Inputs.critic_reads` names."""


class Network:
    """Features, then dense layers, then a cell; the output layer reads both of the last two.

    Inside, values are rows in the order of time: one for each agent under shared control, one for the whole group
    under central control, and under concurrent control a leading axis for the agents.
    """

    def __init__(self, config: TeamAgent, inputs: Inputs, design: Design, seed: int) -> None:
        group, self._config, self._design = inputs.group, config, design
        self._agents = agents = len(group.names)
        self._is_separate, self._is_joint = config.control == "concurrent", config.control == "central"
        self._takes_turns = group.takes_turns
        self._copies = (agents,) if self._is_separate else ()
        seeds = [derive_seed(seed, copy) for copy in range(math.prod(self._copies))]
        self.features = [Features(config, inputs.features, group, one) for one in seeds if inputs.features != "flat"]
        size = self.features[0].output_size if self.features else group.observation_size
        together = agents if self._is_joint else 1
        self._joint_size = (inputs.joint_size or agents * size) if design.is_central else 0
        widths = [size * together + config.tells_id * agents, *design.layers]
        self._cell, hidden = CELLS.get(design.cell or ""), config.hidden if design.cell else 0
        self.memory_shape = (agents // together, self._cell.states * hidden if self._cell else 0)
        self._shapes: dict[str, tuple[int, ...]] = {}
        for layer, (fan_in, fan_out) in enumerate(pairwise(widths)):
            self._add(f"layer{layer}", fan_in, fan_out)
        self._add("output", widths[-1] + hidden, design.outputs * together)
        self._first = "layer0" if design.layers else "output"
        if self._joint_size:
            self._add("joint", self._joint_size, self._shapes[self._first][-1], has_bias=False)
        if self._cell:
            self._add("gates", widths[-1], self._cell.gates * hidden)
            self._add("recurrent", hidden, self._cell.gates * hidden, has_bias=False)
        self._shapes |= {f"features{copy}": one.initial_weights.shape for copy, one in enumerate(self.features)}
        self.size = sum(map(math.prod, self._shapes.values()))

    def _add(self, name: str, fan_in: int, fan_out: int, has_bias: bool = True) -> None:
        self._shapes[name] = (*self._copies, fan_in, fan_out)
        if has_bias:
            self._shapes[f"{name} bias"] = (*self._copies, 1, fan_out) if self._copies else (fan_out,)

    def initial_weights(self, rng: Rng) -> Array:
        """The output layer starts at zero, so the first policy is uniform, or centred.

        So do the weights of the joint input, so a central baseline starts as a local one.
        """
        parts: dict[str, Array] = {name: np.zeros(shape) for name, shape in self._shapes.items()}
        gain = 2 if self._design.activation == "relu" else 1
        variances = {
            f"layer{layer}": gain / self._shapes[f"layer{layer}"][-2] for layer in range(len(self._design.layers))
        }
        if self._cell:
            variances |= {name: 1 / self._shapes[name][-2] for name in ("gates", "recurrent")}
        for name, variance in variances.items():
            parts[name] = rng.normal(0, math.sqrt(variance), self._shapes[name])
        parts |= {f"features{copy}": one.initial_weights for copy, one in enumerate(self.features)}
        return np.concatenate([part.ravel() for part in parts.values()], dtype=np.float32)

    @property
    def reads_joint(self) -> Array:
        """True for each weight of the joint input."""
        return np.repeat([name == "joint" for name in self._shapes], list(map(math.prod, self._shapes.values())))

    def __call__(self, weights: Tensor, seen: Sequences) -> tuple[Tensor, Tensor]:
        """The outputs, shaped (b, t, n, outputs), and the memory after the last step.

        Between steps, an agent's memory is cleared where `continues_btn` is 0.
        """
        parts = unpacked(weights, self._shapes)
        input_btno, _, joint_btj, _, memory_bnm, _ = seen
        steps, joint_rj = input_btno.shape[1], None
        input_tbnf = self._perceived(parts, _swapped(input_btno))
        if self._joint_size:
            joint_rj = tf.reshape(_swapped(joint_btj) if joint_btj.shape[-1] else input_tbnf, (-1, self._joint_size))
        if self._config.tells_id:
            input_tbnf = tf.concat([input_tbnf, tf.eye(self._agents, batch_shape=tf.shape(input_tbnf)[:2])], -1)
        values = self._rows(input_tbnf)
        for layer in range(len(self._design.layers)):
            values = self._dense(parts, f"layer{layer}", values, joint_rj)
            if self._config.normalizes_layers:
                values *= tf.math.rsqrt(tf.reduce_mean(tf.square(values), -1, keepdims=True) + 1e-5)
            values = getattr(tf.nn, self._design.activation)(values)
        if self._cell:
            recalled, memory_bnm = self._unrolled(parts, self._dense(parts, "gates", values), seen)
            values = tf.concat([values, recalled], -1)
        values = self._dense(parts, "output", values, joint_rj)
        return _swapped(self._unrows(values, steps, self._agents, self._design.outputs)), memory_bnm

    def _perceived(self, parts: dict[str, Tensor], input_tbno: Tensor) -> Tensor:
        if not self.features:
            return input_tbno
        each = tf.unstack(input_tbno, axis=2) if self._is_separate else [input_tbno]
        feature_rnf = [
            features(parts[f"features{copy}"], tf.reshape(values, (-1, input_tbno.shape[-1])))
            for copy, (features, values) in enumerate(zip(self.features, each, strict=True))
        ]
        return tf.reshape(
            tf.stack(feature_rnf, 1), (input_tbno.shape[0], -1, self._agents, self.features[0].output_size)
        )

    def _rows(self, values_tbnf: Tensor) -> Tensor:
        agents, size = values_tbnf.shape[-2:]
        if self._is_separate:
            return tf.transpose(tf.reshape(values_tbnf, (-1, agents, size)), (1, 0, 2))
        return tf.reshape(values_tbnf, (-1, agents * size if self._is_joint else size))

    def _unrows(self, rows: Tensor, steps: int, agents: int, size: int) -> Tensor:
        return tf.reshape(tf.transpose(rows, (1, 0, 2)) if self._is_separate else rows, (steps, -1, agents, size))

    def _dense(self, parts: dict[str, Tensor], name: str, values: Tensor, joint_rj: Tensor = None) -> Tensor:
        values, bias = values @ parts[name], parts[f"{name} bias"]
        if joint_rj is not None and name == self._first:
            # What all the agents read alike is multiplied once.
            added, width = joint_rj @ parts["joint"], values.shape[-1]
            if self._config.control == "shared":
                values = tf.reshape(tf.reshape(values, (-1, self._agents, width)) + added[:, None], (-1, width))
            else:
                values += added
        return values + bias if self._is_separate else tf.nn.bias_add(values, bias)

    def _unrolled(self, parts: dict[str, Tensor], gates: Tensor, seen: Sequences) -> tuple[Tensor, Tensor]:
        """The cell's outputs, as rows, and its last state."""
        memory_bnm, continues_btn = seen.memory_bnm, seen.continues_btn
        cell, steps = self._cell, continues_btn.shape[1]
        assert cell

        def step(state: Tensor, now: list[Tensor]) -> Tensor:
            state *= now[1]
            stepped = cell.step(now[0], state, parts["recurrent"])
            return tf.where(now[2] > 0, stepped, state) if self._takes_turns else stepped

        if self._is_joint:
            continues_btn = tf.reduce_max(continues_btn, -1, keepdims=True)
        keep_btn = tf.concat([tf.ones_like(continues_btn[:, :1]), continues_btn[:, :-1]], 1)
        inputs = [gates, self._rows(_swapped(keep_btn)[..., None])]
        if self._takes_turns:
            inputs.append(self._rows(_swapped(seen.sighted_btn)[..., None]))
        if steps == 1:
            states = [step(self._rows(memory_bnm), inputs)]
        else:
            # A loop in the graph: unrolled in Python, it would take half a second to trace for each step.
            by_time = [tf.stack(tf.split(values, steps, -2)) for values in inputs]
            states = tf.unstack(tf.scan(step, by_time, self._rows(memory_bnm), parallel_iterations=1))
        return tf.split(tf.concat(states, -2), cell.states, -1)[0], self._unrows(states[-1], 1, *self.memory_shape)[0]


def unpacked(weights: Tensor, shapes: dict[str, tuple[int, ...]]) -> dict[str, Tensor]:
    pieces = tf.split(weights, list(map(math.prod, shapes.values())))
    return {name: tf.reshape(piece, shape) for (name, shape), piece in zip(shapes.items(), pieces, strict=True)}


def _swapped(values: Tensor) -> Tensor:
    """The axes of sequences and of time."""
    return tf.transpose(values, (1, 0, *range(2, len(values.shape))))
