"""One look for every figure. Nothing here needs a screen."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import EngFormatter, NullFormatter

from rlrun.core.files import replacing
from rlrun.core.fonts import cover_texts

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


_SIZE: ContextVar[tuple[float | None, float | None]] = ContextVar("size", default=(None, None))
_NARROW_INCHES = 5.5


@contextmanager
def styled(width: float | None = None, height: float | None = None) -> Iterator[None]:
    """With a size, in inches, for every figure that is made within."""
    token = _SIZE.set((width, height))
    is_narrow = width and width < _NARROW_INCHES
    style: Any = _STYLE | ({"font.size": 8, "axes.titlesize": 8} if is_narrow else {})
    try:
        with matplotlib.rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            yield
    finally:
        _SIZE.reset(token)


def new_figure(width: float = 6.0, height: float = 3.8) -> Figure:
    chosen_width, chosen_height = _SIZE.get()
    return Figure(figsize=(chosen_width or width, chosen_height or height), layout="constrained")


def line_style(index: int) -> Any:
    """Colour, dash and marker together tell 28 lines apart."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index // len(COLOURS) % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 3.5,
    }


def logarithmic(axis: Axis) -> None:
    """A log scale whose labels are plain text, since mathematics is off."""
    (axis.axes.set_xscale if isinstance(axis, XAxis) else axis.axes.set_yscale)("log")
    axis.set_major_formatter(lambda value, _: power(value, 10))
    axis.set_minor_formatter(NullFormatter())


def power(value: float, base: int) -> str:
    """Such as 2⁻⁷, if `value` is a whole power of `base`."""
    exponent = math.log(value, base) if value > 0 else 0.5
    if abs(exponent - round(exponent)) > 1e-9 or (base == 10 and abs(exponent) < 3.5):
        return f"{value:.3g}"
    return str(base) + str(round(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def number(value: float) -> str:
    return power(value, 2) if value > 0 and not 1 / 8 <= value <= 4096 and math.log2(value) % 1 == 0 else f"{value:.4g}"


def fit_values(axes: Axes, values: list[float]) -> None:
    """The x axis, for these sorted values: logarithmic if that leaves a smaller share of the axis empty."""
    positive = [value for value in values if value > 0]
    if len(values) <= 6:
        axes.set_xticks(values, list(map(number, values)))
    if len(positive) < 3 or values[0] < 0:
        return
    gap, log_gap = (np.diff(places).max() / np.ptp(places) for places in (values, np.log(positive)))
    if gap <= log_gap:
        return
    if values[0] == 0:
        axes.set_xscale("symlog", linthresh=positive[0])
    else:
        logarithmic(axes.xaxis)
    spans_few_decades = positive[-1] < 100 * positive[0]
    if values[0] == 0 or len(values) <= 5 or spans_few_decades or (np.log2(positive) % 1 == 0).all():
        places = range(0, len(values), math.ceil(len(values) / 5))
        axes.set_xticks([], minor=True)
        axes.set_xticks([values[place] for place in places], [number(values[place]) for place in places])


def set_title(figure: Figure, title: str) -> None:
    figure.suptitle(textwrap.fill(title, round(11 * figure.get_figwidth())), fontsize="large")


def is_narrow(figure: Figure) -> bool:
    return figure.get_figwidth() < _NARROW_INCHES


def legend(figure: Figure, *panels: Axes) -> None:
    """Beside the axes, where it hides nothing. Unlike the default, it keeps labels that start with _."""
    lines = [line for axes in panels for line in axes.lines if not str(line.get_label()).startswith("_child")]
    labels = [f" {line.get_label()}".replace("\n", "\n ") for line in lines]
    if not lines:
        return
    if is_narrow(figure):
        figure.legend(lines, labels, loc="outside lower center", handlelength=3)
        return
    # In font sizes: a label's lines, and the gap after it.
    height = sum(1.2 * len(label.splitlines()) + 0.5 for label in labels)
    usual = FontProperties(size=matplotlib.rcParams["legend.fontsize"]).get_size_in_points()
    size = min(usual, 72 * (figure.get_figheight() - 0.8) / height)
    figure.legend(lines, labels, loc="outside right center", handlelength=3, fontsize=size)


def points_of(figure: Figure) -> list[dict[str, Any]]:
    """Those of its labelled lines."""
    return [
        {"panel": axes.get_title(), "line": " ".join(str(line.get_label()).split()), "x": x, "y": y}
        for axes in figure.axes
        for line in axes.lines
        if not str(line.get_label()).startswith("_child")
        for x, y in np.asarray(line.get_xydata()).tolist()
    ]


def compact(axis: Axis) -> None:
    """Such as 200k."""
    if max(axis.get_data_interval()) >= 10_000:
        axis.set_major_formatter(EngFormatter(sep=""))


def metric_label(metric: str) -> str:
    return metric.upper() if metric.startswith("rms") else metric.capitalize() if metric.isalpha() else metric


def save_figure(figure: Figure, path: Path) -> None:
    # Not every font can be embedded as TrueType.
    embedding: Any = {"pdf.fonttype": 3} if cover_texts(figure) else {}
    with replacing(path, durable=False) as partial, matplotlib.rc_context(embedding):
        figure.savefig(partial, format=path.suffix[1:])


def warm_up() -> None:
    """The first figure also loads a backend and its fonts."""
    with styled():
        figure = new_figure(1, 1)
        figure.subplots()
        figure.savefig(io.BytesIO(), format="png")
