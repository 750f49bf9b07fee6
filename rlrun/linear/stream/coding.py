"""A log's inputs as features."""

from typing import NamedTuple

import numpy as np

from rlrun.core.types import Array
from rlrun.linear.basis import Axes
from rlrun.linear.layout import DENSE
from rlrun.linear.stream.log import Log
from rlrun.linear.tiles import tile_along

_FAR = 1000
"""An input this many times its spread from 0 is nearly a constant, and least squares would lose how it varies."""


class Rows(NamedTuple):
    """Features, as `Transitions` holds them."""

    values_tn: Array
    columns_tn: Array = DENSE

    def times(self, weights_f: Array) -> Array:
        is_dense = self.columns_tn is DENSE
        return np.asarray((self.values_tn * (weights_f if is_dense else weights_f[self.columns_tn])).sum(axis=1))


def _shifts(inputs: list[Array]) -> tuple[int, Array]:
    """The steadiest input, such as a column of ones, and how much of it brings each input that is far from 0 near."""
    middle_f = np.array([input_t.min() / 2 + input_t.max() / 2 for input_t in inputs])
    spread_f = np.array([np.ptp(input_t) for input_t in inputs])
    far = np.flatnonzero(np.abs(middle_f) > _FAR * spread_f)
    steadiest = min(far, key=lambda place: spread_f[place] / abs(middle_f[place]), default=0)
    shift_f = np.zeros(len(inputs))
    for place in far:
        shift = middle_f[place] / middle_f[steadiest]
        left_t = inputs[place] - shift * inputs[steadiest]
        # Of a mere multiple only rounding is left, which is no feature.
        if np.abs(left_t).max() > 2 * np.spacing(abs(middle_f[place])):
            shift_f[place] = shift
    return int(steadiest), shift_f


class Raw:
    tilings = 0

    def __init__(self, log: Log, unitless: bool) -> None:
        """If `unitless`, the features span the same functions, but without the inputs' units and large offsets."""
        self._inputs = [log.columns.numbers[name] for name in log.config.inputs]
        self.size = len(self._inputs)
        self.ranges: dict[str, list[float]] = {}
        self.axes: Axes | None = None
        if unitless:
            self._standardise()

    def _standardise(self) -> None:
        steadiest, shift_f = _shifts(self._inputs)
        steadiest_t = self._inputs[steadiest]
        unit_f = np.ones(self.size)
        for place, shift in enumerate(shift_f):
            shifted_t = self._inputs[place] - shift * steadiest_t
            unit_f[place] = np.abs(shifted_t).max() or 1.0
            self._inputs[place] = shifted_t / unit_f[place]
        outward_fu = np.diag(1 / unit_f)
        outward_fu[steadiest] -= shift_f / unit_f
        inward_fu = np.diag(unit_f)
        inward_fu[:, steadiest] += shift_f * unit_f[steadiest]
        if shift_f.any() or (unit_f != 1).any():
            self.axes = Axes(outward_fu[None], inward_fu[None])

    def __call__(self, rows: Array | slice) -> Rows:
        return Rows(np.column_stack([input_t[rows] for input_t in self._inputs]))


class Tiles:
    """Each tiling is a grid over the range of a group of inputs."""

    axes = None

    def __init__(self, log: Log) -> None:
        self._config = log.config
        self._numbers = log.columns.numbers
        self.size = log.config.feature_count
        self.tilings = log.config.tilings * len(log.config.tiled_together)
        learned = {name: self._numbers[name][: log.learned_rows] for name in log.config.inputs}
        own = {name: (input_t.min(), input_t.max()) for name, input_t in learned.items()}
        self.ranges = {name: list(map(float, ends)) for name, ends in (own | log.config.ranges).items()}

    def _share(self, name: str, rows: Array | slice) -> Array:
        """How far through its range an input is, from 0 to 1."""
        least, most = self.ranges[name]
        input_t = self._numbers[name][rows].clip(least, most)
        if np.isinf(most - least):
            return np.asarray((input_t / 2 - least / 2) / (most / 2 - least / 2))
        return np.asarray((input_t - least) / (most - least or 1))

    def __call__(self, rows: Array | slice) -> Rows:
        tiles = self._config.tiles
        tilings = self._config.tilings
        first = 0
        parts = []
        for group in self._config.tiled_together:
            tile_tn = np.arange(tilings)
            for axis, name in enumerate(group):
                fine_t = (self._share(name, rows) * tiles * tilings).astype(np.int64)
                tile_tn = tile_tn * (tiles + 1) + tile_along(axis, fine_t, tilings)
            parts.append(first + tile_tn)
            first += tilings * (tiles + 1) ** len(group)
        columns_tn = np.hstack(parts)
        return Rows(np.ones(columns_tn.shape), columns_tn)


Coder = Raw | Tiles


def coder_for(log: Log, unitless: bool) -> Coder:
    return Tiles(log) if log.config.features == "tiles" else Raw(log, unitless)
