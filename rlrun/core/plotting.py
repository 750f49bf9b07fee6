"""One look for every figure. Nothing here needs a screen."""

import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from rlrun.core.files import replacing

# Okabe and Ito's colour-blind-safe palette, without its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^vDPX<>*h"
_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    # Names come from users: a $ in one is not mathematics.
    "text.parse_math": False,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(width: float = 6.0, height: float = 3.8) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def line_style(index: int) -> dict[str, Any]:
    """Colour, dash and marker together tell 28 lines apart."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index // len(COLOURS) % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 3.5,
    }


def logarithmic(axis: Axis, base: int = 10) -> None:
    """A log scale whose labels are plain text, since mathematics is off."""
    (axis.axes.set_xscale if isinstance(axis, XAxis) else axis.axes.set_yscale)("log", base=base)
    axis.set_major_formatter(lambda value, _: power(value, base))
    axis.set_minor_formatter(NullFormatter())


def power(value: float, base: int) -> str:
    """Such as 2⁻⁷, if `value` is a whole power of `base`."""
    exponent = math.log(value, base) if value > 0 else 0.5
    if abs(exponent - round(exponent)) > 1e-9 or (base == 10 and abs(exponent) < 3.5):
        return f"{value:.3g}"
    return str(base) + str(round(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def entitle(figure: Figure, title: str) -> None:
    figure.suptitle(textwrap.fill(title, round(11 * figure.get_figwidth())), fontsize=11)


def legend(figure: Figure, *panels: Axes) -> None:
    """Beside the axes, where it hides nothing. Unlike the default, it keeps labels that start with _."""
    lines = [line for axes in panels for line in axes.lines if not str(line.get_label()).startswith("_child")]
    figure.legend(lines, [f" {line.get_label()}" for line in lines], loc="outside right center", handlelength=3)


def metric_label(metric: str) -> str:
    return metric.upper() if metric.startswith("rms") else metric.capitalize()


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path, durable=False) as partial:
        figure.savefig(partial, format=path.suffix[1:])
