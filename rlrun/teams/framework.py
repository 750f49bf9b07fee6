"""TensorFlow, loaded quietly, and compiled functions whose results do not depend on the thread count."""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from rlrun.core.types import Array

Tensor = Any


def _import_quietly() -> Any:
    """Its C++ start-up notices go straight to the file descriptor, whatever the log level."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    terminal = os.dup(2)
    with tempfile.TemporaryFile() as noise:
        os.dup2(noise.fileno(), 2)
        try:
            import tensorflow

            tensorflow.get_logger().setLevel("ERROR")
            return tensorflow
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)


tf = _import_quietly()


def use_threads(count: int) -> None:
    """Threads take whole shards and never split an operation, which would reorder its sums."""
    # These are fixed once TensorFlow has run anything in the process.
    with suppress(RuntimeError):
        tf.config.set_visible_devices([], "GPU")
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(count)


class Sharded:
    """`function(*whole, *rows)`, compiled, with the rows cut into shards that run side by side.

    Its results are summed over the shards if `summed`, and else joined end to end.
    """

    def __init__(self, function: Callable[..., Sequence[Tensor]], shards: int, summed: bool) -> None:
        # Shards of one size then share a trace.
        self._function = tf.function(function, autograph=False)
        self._shards, self._summed = shards, summed
        self._graphs: dict[tuple[Any, ...], Any] = {}

    def __call__(self, whole: Sequence[Array], rows: Sequence[Array]) -> list[Array]:
        arguments = [tf.constant(array) for array in (*whole, *rows)]
        key = tuple((array.shape, array.dtype) for array in rows)
        if key not in self._graphs:
            self._graphs[key] = self._compile(len(whole), len(rows[0]), arguments)
        return [result.numpy() for result in self._graphs[key](*arguments)]

    def _compile(self, whole: int, count: int, arguments: list[Tensor]) -> Any:
        shards = min(self._shards, count)
        sizes = [(count + shard) // shards for shard in range(shards)]

        def over_shards(*tensors: Tensor) -> list[Tensor]:
            pieces = zip(*(tf.split(tensor, sizes) for tensor in tensors[whole:]), strict=True)
            results = zip(*(self._function(*tensors[:whole], *piece) for piece in pieces), strict=True)
            return [tf.reduce_sum(tf.stack(parts), 0) if self._summed else tf.concat(parts, 0) for parts in results]

        return tf.function(over_shards, autograph=False).get_concrete_function(*arguments)
