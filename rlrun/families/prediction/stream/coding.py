"""A log's inputs as features."""

from typing import NamedTuple

import numpy as np

from rlrun.core.types import Array
from rlrun.families.prediction.layout import DENSE
from rlrun.families.prediction.stream.log import Log


class Rows(NamedTuple):
    """Features, as `Transitions` holds them."""

    values_tn: Array
    columns_tn: Array = DENSE

    def times(self, weights_f: Array) -> Array:
        is_dense = self.columns_tn is DENSE
        return np.asarray((self.values_tn * (weights_f if is_dense else weights_f[self.columns_tn])).sum(axis=1))


class Raw:
    tilings = 0

    def __init__(self, log: Log, unitless: bool) -> None:
        """If `unitless`, each input is divided by its largest size."""
        self._inputs = [log.columns.numbers[name] for name in log.config.inputs]
        self.size, self.ranges = len(self._inputs), dict[str, list[float]]()
        self.unit_f = np.array([(np.abs(input_t).max() or 1.0) if unitless else 1.0 for input_t in self._inputs])

    def __call__(self, rows: Array | slice) -> Rows:
        return Rows(np.column_stack([input_t[rows] for input_t in self._inputs]) / self.unit_f)


class Tiles:
    """Each tiling is a grid over the range of a group of inputs, with a spare tile on each axis to be offset into.

    Offsets are by 1, 3, 5… along the axes, as Sutton and Barto (2018, section 9.5.4) advise.
    """

    def __init__(self, log: Log) -> None:
        self._config, self._numbers, self.size = log.config, log.columns.numbers, log.config.feature_count
        own = {name: (self._numbers[name].min(), self._numbers[name].max()) for name in log.config.inputs}
        self.ranges = {name: list(map(float, ends)) for name, ends in (own | log.config.ranges).items()}
        self.unit_f, self.tilings = np.ones(self.size), log.config.tilings * len(log.config.tiled_together)

    def __call__(self, rows: Array | slice) -> Rows:
        tiles, tilings, first, parts = self._config.tiles, self._config.tilings, 0, []
        for group in self._config.tiled_together:
            tile_tn, cells = np.arange(tilings), (tiles + 1) ** len(group)
            for axis, name in enumerate(group):
                least, most = self.ranges[name]
                share_t1 = (self._numbers[name][rows, None].clip(least, most) - least) / (most - least or 1)
                fine_t1 = (share_t1 * tiles * tilings).astype(np.int64)
                tile_tn = tile_tn * (tiles + 1) + (fine_t1 + (2 * axis + 1) * np.arange(tilings) % tilings) // tilings
            parts.append(first + tile_tn)
            first += tilings * cells
        columns_tn = np.hstack(parts)
        return Rows(np.ones(columns_tn.shape), columns_tn)


Coder = Raw | Tiles


def coder_for(log: Log, unitless: bool) -> Coder:
    return Tiles(log) if log.config.features == "tiles" else Raw(log, unitless)
