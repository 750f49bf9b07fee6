"""How scores depend on parameters, after Ghiassian and Sutton (arXiv 2106.00922)."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rlrun.analysis.marks import WIDE_RANGE, fit_errors, grid
from rlrun.core import plotting
from rlrun.core.seeding import stream
from rlrun.core.types import Array
from rlrun.linear.report.results import SYMBOLS, TRACES, LearnerResults

_MOST_NAMED = 14
_MOST_MARKED = 10


def swept_parameters(learners: list[LearnerResults]) -> list[str]:
    """The step size first, and a trace's decay last."""
    names = {name for learner in learners for name, values in learner.values.items() if len(values) > 1}
    return sorted(names, key=lambda name: (name != "alpha", name in TRACES, name))


def _score_name(learners: list[LearnerResults]) -> str:
    ends = {int(arrays["edges"][-1]) for learner in learners for arrays in learner.files}
    budget = f"{ends.pop():,} {learners[0].unit}" if len(ends) == 1 else "training"
    return f"Mean {learners[0].metric} over {budget}"


def _range(learners: list[LearnerResults]) -> tuple[float, float]:
    """Scores worse than learning nothing are off the scale, unless one is a learner's best. As costs."""
    sign = learners[0].best.sign
    bests = [sign * learner.best.auc for learner in learners if not learner.best.diverged]
    if sign < 0:
        # A poor controller can lose a hundred times what the others do.
        costs = [-one.auc for learner in learners for one in learner.settings if not one.diverged] or [0.0]
        least = min(costs)
        top = max([min(max(costs), least + 4 * (float(np.median(costs)) - least)), *bests])
        return least, top + 0.05 * ((top - least) or 1.0)
    untrained = max(learner.first_error for learner in learners) or 1.0
    worst = max((one.auc for learner in learners for one in learner.settings), default=untrained)
    return min(bests, default=0.0), 1.05 * (min(worst, max([untrained, *bests])) or 1.0)


def _panels(learners: list[LearnerResults], shown: set[str], **sharing: bool) -> tuple[Figure, list[Axes]]:
    titles = [f"{learner.label}\n{learner.others_in_words(shown)}".strip() for learner in learners]
    return grid(titles, 4, (2.5, 2.3), **sharing)


def _ticks(values: list[float], most: int) -> list[int]:
    return list(range(0, len(values), math.ceil(len(values) / most)))


def _trace_name(learners: list[LearnerResults]) -> str:
    return " or ".join(SYMBOLS[name] for name in TRACES if any(name in learner.values for learner in learners))


def _draw_line(
    axes: Axes, x: Array, costs: Array, stderrs: Array, top: float, sign: int, style: dict[str, Any]
) -> None:
    colour = style["color"]
    shown = (costs <= top) & np.isfinite(stderrs)
    axes.errorbar(x[shown], sign * costs[shown], stderrs[shown], fmt="none", ecolor=colour, elinewidth=0.8)
    axes.plot(x, sign * costs.clip(max=1e3 * abs(top)), linewidth=1.2, markersize=3, **style)
    if style["marker"] or (costs > top).all():
        for marker, off in (("x", np.isinf(costs)), ("^" if sign > 0 else "v", np.isfinite(costs) & (costs > top))):
            edge = [sign * top] * off.sum()
            axes.plot(x[off], edge, marker, color=colour, markersize=5, clip_on=False, in_layout=False)


def sensitivity(learners: list[LearnerResults], parameter: str) -> Figure:
    """A panel for each learner that has the parameter, and a line for each λ."""
    learners = [learner for learner in learners if parameter in learner.values]
    surfaces = [learner.surface(parameter) for learner in learners]
    traces = sorted({trace for surface in surfaces for trace in surface.traces})
    least, top = _range(learners)
    sign = learners[0].best.sign
    figure, panels = _panels(learners, {parameter, *TRACES} if len(traces) > 1 else {parameter}, sharey=True)
    colours: Any = plotting.COLOURS
    if len(traces) > len(colours):
        colours = colormaps["viridis"](np.linspace(0, 0.9, len(traces)))
    for axes, (own_traces, values, aucs, stderrs) in zip(panels, surfaces, strict=True):
        for trace, line, errors in zip(own_traces, aucs, stderrs, strict=True):
            ran = ~np.isnan(line)
            style = {"color": colours[traces.index(trace)], "marker": "o" if len(values) <= _MOST_MARKED else ""}
            _draw_line(axes, np.array(values)[ran], sign * line[ran], errors[ran], top, sign, style)
        plotting.fit_values(axes, values)
        if sign > 0:
            fit_errors(axes, least, top)
        else:
            axes.set_ylim(-top, (top - least) / 12 - least)
    if len(traces) > 1:
        places = _ticks(traces, _MOST_NAMED)
        lines = [Line2D([], [], color=colours[place], label=f"{traces[place]:g}") for place in places]
        figure.legend(handles=lines, title=_trace_name(learners), loc="outside right center")
    name = "Step size α" if parameter == "alpha" else SYMBOLS.get(parameter, parameter)
    marks = ["bars: ± 1 standard error"] if any(np.isfinite(surface.stderrs).any() for surface in surfaces) else []
    if any((sign * surface.aucs > top).any() for surface in surfaces):
        marks.append("▲ off the scale, × diverged" if sign > 0 else "▼ off the scale, × diverged or endless")
    figure.supxlabel(f"{name}   ({'; '.join(marks)})" if marks else name, fontsize=10)
    figure.supylabel(_score_name(learners), fontsize=10)
    return figure


def heat_maps(learners: list[LearnerResults]) -> Figure:
    figure, panels = _panels(learners, {"alpha", *TRACES})
    least, top = _range(learners)
    colours = colormaps["viridis"].with_extremes(over="#d9d9d9", bad="white")
    scale = (LogNorm if 0 < WIDE_RANGE * least < top else Normalize)(least, top)
    for axes, learner in zip(panels, learners, strict=True):
        traces, alphas, aucs, _ = learner.surface("alpha")
        image = axes.imshow(aucs.clip(max=2 * top), colours, scale, origin="lower", aspect="auto")
        rows, columns = np.nonzero(np.isinf(aucs))
        axes.plot(columns, rows, "x", color="#555555", markersize=3, markeredgewidth=0.6)
        across = _ticks(alphas, 4)
        up = _ticks(traces, 6)
        axes.set_xticks(across, [plotting.number(alphas[place]) for place in across])
        axes.set_yticks(up, [f"{traces[place]:.3g}" for place in up])
        axes.grid(False)
    bar = figure.colorbar(image, ax=panels, label=_score_name(learners), extend="max", aspect=30)
    if isinstance(scale, LogNorm):
        plotting.logarithmic(bar.ax.yaxis)
    figure.supxlabel("Step size α", fontsize=10)
    figure.supylabel(_trace_name(learners), fontsize=10)
    return figure


def waterfall(learners: list[LearnerResults]) -> Figure:
    figure = plotting.new_figure(max(4, 1.2 + 0.65 * len(learners)), 4)
    axes = figure.subplots()
    least, top = _range(learners)
    rng = stream(0, "jitter")
    for index, learner in enumerate(learners):
        aucs = np.array([setting.auc for setting in learner.settings if math.isfinite(setting.auc)])
        look: Any = {"s": 3, "alpha": 0.4, "rasterized": True} if len(aucs) > 300 else {"s": 10, "alpha": 0.7}
        look["color"] = plotting.line_style(learner.place)["color"]
        axes.scatter(index + rng.uniform(-0.35, 0.35, len(aucs)), aucs.clip(max=top), linewidths=0, **look)
    shares = [np.mean([setting.diverged for setting in learner.settings]) for learner in learners]
    above = axes.secondary_xaxis("top")
    above.set_xticks(range(len(learners)), [f"{share:.0%}" if not 0 < share < 0.01 else "<1%" for share in shares])
    above.set_xlabel("Share of settings that diverged")
    labels = [textwrap.fill(learner.label, 25) for learner in learners]
    axes.set_xticks(range(len(learners)), labels, rotation=35, ha="right", rotation_mode="anchor")
    fit_errors(axes, least, 1.02 * top)
    axes.set(ylabel=_score_name(learners), xlim=(-0.6, len(learners) - 0.4))
    return figure
