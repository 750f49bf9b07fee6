"""Recurrent cells, as functions of their weights.

A step takes its input's share of the gates, which is worked out for a whole sequence at once, and the state.
It gives the next state, whose first `hidden` numbers are its output.
"""

from collections.abc import Callable
from typing import NamedTuple

from rlrun.teams.framework import Tensor, tf

_KEEP = 2.0
"""Added to the gate that keeps the state, so that a new cell remembers for some eight steps and not two."""


def _gru(input_gates: Tensor, state: Tensor, matrix: Tensor) -> Tensor:
    """Cho et al. (2014), with the reset gate after the product, as in cuDNN."""
    given, recalled = tf.split(input_gates, 3, -1), tf.split(state @ matrix, 3, -1)
    reset, keep = tf.sigmoid(given[0] + recalled[0]), tf.sigmoid(given[1] + recalled[1] + _KEEP)
    candidate = tf.tanh(given[2] + reset * recalled[2])
    return candidate + keep * (state - candidate)


def _lstm(input_gates: Tensor, state: Tensor, matrix: Tensor) -> Tensor:
    """Hochreiter and Schmidhuber (1997), with a forget gate."""
    output, cell = tf.split(state, 2, -1)
    write, keep, candidate, read = tf.split(input_gates + output @ matrix, 4, -1)
    cell = tf.sigmoid(keep + _KEEP) * cell + tf.sigmoid(write) * tf.tanh(candidate)
    return tf.concat([tf.sigmoid(read) * tf.tanh(cell), cell], -1)


class Cell(NamedTuple):
    step: Callable[[Tensor, Tensor, Tensor], Tensor]
    gates: int
    states: int
    """Both in multiples of `hidden`."""


CELLS = {"gru": Cell(_gru, 3, 1), "lstm": Cell(_lstm, 4, 2)}
