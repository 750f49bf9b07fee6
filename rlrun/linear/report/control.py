"""Figures of linear control."""

import textwrap

import numpy as np
from matplotlib.figure import Figure

from rlrun.analysis.marks import add_key, draw_band, grid
from rlrun.analysis.parts import Picture, Rows, rows_of
from rlrun.core import plotting
from rlrun.linear.report.results import LearnerResults

_LONGEST_SHOWN = 1000
"""A longer curve is drawn by every so many of its episodes."""


def return_curves(learners: list[LearnerResults], smooth: int) -> Picture:
    figure, (axes,) = grid([""], 1, (7.4, 3.2))
    rows: Rows = []
    floors = []
    for learner in learners:
        best = learner.rerun_or_best
        label = f"{learner.label}: {best.in_words()}" + f" ({best.status})" * best.diverged
        curve = best.curve(smooth)
        stride = 1 + (len(curve["mean"]) - 1) // _LONGEST_SHOWN
        columns = {"episodes" if name == "steps" else name: values[::stride] for name, values in curve.items()}
        episodes, mean, stderr, *seeds = columns.values()
        style = plotting.line_style(learner.place) | {"markevery": max(1, len(mean) // 8)}
        style["label"] = textwrap.fill(label, 42)
        draw_band(axes, episodes, (mean, mean - stderr, mean + stderr), [(episodes, seed) for seed in seeds], style)
        rows += rows_of(columns, learner=label)
        floors += np.sort(mean[np.isfinite(mean)])[len(mean) // 25 :][:1].tolist()
    axes.set(xlabel="Episodes", ylabel="Return in training")
    # The first few episodes would flatten the rest.
    if floors and (span := axes.dataLim.ymax - min(floors)) > 0:
        axes.set_ylim(max(axes.get_ylim()[0], min(floors) - span / 2), axes.dataLim.ymax + span / 12)
    plotting.legend(figure, axes)
    key = "Bands: ± a standard error, over seeds or one seed's repetitions. The worst episodes may be off the scale."
    add_key(figure, key)
    caption = f"Each learner's best setting, from its rerun if it had one. {key}"
    return Picture("best-curves", caption + f" Each point is a mean of {smooth}." * (smooth > 1), figure, rows)


def with_values(learners: list[LearnerResults]) -> list[LearnerResults]:
    return [one for one in learners if "values" in one.kept and not one.kept["diverged"][one.kept["best"]]]


def value_maps(learners: list[LearnerResults]) -> tuple[Figure, Rows]:
    figure, panels = grid([learner.kept_label for learner in learners], 3, (3.6, 2.8))
    rows: Rows = []
    for axes, learner in zip(panels, learners, strict=True):
        x, y, values = (learner.kept[name] for name in ("values_x", "values_y", "values"))
        figure.colorbar(axes.pcolormesh(x, y, values, rasterized=True), label="Value of the best action")
        if x.dtype.kind == "i":
            axes.set(xticks=[], yticks=[], aspect="equal")
        else:
            axes.set(xlabel="Observation, first entry", ylabel="Second entry")
        axes.grid(False)
        columns = dict(zip(("x", "y", "value"), map(np.ravel, (*np.meshgrid(x, y), values)), strict=True))
        rows += rows_of(columns, learner=learner.kept_label)
    return figure, rows
