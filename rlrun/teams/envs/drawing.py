"""A picture of pursuit."""

import numpy as np

from rlrun.core.types import Array

_FLOOR, _SEEN, _WALL, _PURSUER, _EVADER = "#f7f7f7", "#fbe9d5", "#4d4d4d", "#D55E00", "#0072B2"


def draw_pursuit(grid: Array, view: int) -> Array:
    """Pursuers are orange squares on their shaded views; evaders are blue discs. A number marks a stack."""
    from PIL import Image, ImageDraw

    height, width, _ = grid.shape
    size, reach = max(2, min(20, 960 // max(height, width))), (view - 1) // 2
    image = Image.new("RGB", (width * size, height * size), _FLOOR)
    pen = ImageDraw.Draw(image)

    def box(y: int, x: int, margin: float) -> tuple[float, ...]:
        grown = round(margin * size)
        return x * size - grown, y * size - grown, (x + 1) * size + grown - 1, (y + 1) * size + grown - 1

    walls, pursuers, evaders = (np.argwhere(grid[..., layer]).tolist() for layer in range(3))
    for cells, shape, colour, margin in (
        (pursuers, pen.rectangle, _SEEN, reach),
        (walls, pen.rectangle, _WALL, 0),
        (pursuers, pen.rectangle, _PURSUER, -0.05),
        (evaders, pen.ellipse, _EVADER, -0.2),
    ):
        for y, x in cells:
            shape(box(y, x, margin), fill=colour)
    for y, x in np.argwhere(grid[..., 1:].max(axis=-1) > 1).tolist():
        pen.text(((x + 0.5) * size, (y + 0.5) * size), str(grid[y, x, 1:].max()), "white", anchor="mm")
    return np.asarray(image)
