"""The figures of a prediction study, after those of Ghiassian and Sutton (arXiv 2106.00922)."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from rlrun.core import plotting
from rlrun.core.seeding import stream
from rlrun.families.prediction.report.results import LearnerResults

_AUC = "Mean RMSVE over training"
_MOST_TICKS = 14


def _ceiling(learners: list[LearnerResults]) -> float:
    """Scores worse than learning nothing are off the scale."""
    untrained = max(float(arrays["first_error"]) for learner in learners for arrays in learner.files)
    bests = [learner.best.auc for learner in learners if not learner.best.diverged]
    return 1.1 * (max([untrained, *bests]) or 1.0)


def _panels(learners: list[LearnerResults], **sharing: Any) -> tuple[Figure, list[Axes]]:
    columns = min(4, len(learners))
    rows = math.ceil(len(learners) / columns)
    figure = plotting.new_figure(max(5.5, 1.2 + 2.3 * columns), 3.6 if columns < 3 else 0.8 + 2.0 * rows)
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes, learner in zip(panels, learners, strict=False):
        axes.set_title(textwrap.fill(learner.label, 28))
    for spare in panels[len(learners) :]:
        spare.remove()
    return figure, panels[: len(learners)]


def _ticks(values: list[float], most: int) -> list[int]:
    return list(range(0, len(values), math.ceil(len(values) / most)))


def _trace_name(learners: list[LearnerResults]) -> str:
    names = {"ζ" if "zeta" in learner.best.parameters else "λ" for learner in learners}
    return " or ".join(sorted(names, reverse=True))


def sensitivity(learners: list[LearnerResults]) -> Figure:
    figure, panels = _panels(learners, sharey=True)
    traces, top = sorted({trace for learner in learners for trace in learner.surface[0]}), _ceiling(learners)
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(traces)))
    for axes, learner in zip(panels, learners, strict=True):
        own_traces, alphas, aucs = learner.surface
        for trace, line in zip(own_traces, aucs, strict=True):
            shown = ~np.isnan(line)
            axes.plot(
                np.array(alphas)[shown],
                line[shown].clip(max=3 * top),
                color=colours[traces.index(trace)],
                linewidth=1.1,
                marker="o" if len(alphas) < 8 else "",
                markersize=3,
            )
        binary = all(math.log2(alpha).is_integer() for alpha in alphas)
        plotting.logarithmic(axes.xaxis, 2 if binary else 10)
        if len(alphas) < 8 or binary:
            axes.set_xticks([alphas[place] for place in _ticks(alphas, 4 if len(alphas) > 5 else 5)])
        axes.set_ylim(0, top)
    scale = ScalarMappable(Normalize(-0.5, len(traces) - 0.5), ListedColormap(colours))
    bar = figure.colorbar(scale, ax=panels, label=_trace_name(learners), aspect=30)
    places = _ticks(traces, _MOST_TICKS)
    bar.set_ticks(places, labels=[f"{traces[place]:.3g}" for place in places])
    figure.supxlabel("Step size α", fontsize=10)
    figure.supylabel(_AUC, fontsize=10)
    return figure


def heat_maps(learners: list[LearnerResults]) -> Figure:
    figure, panels = _panels(learners)
    top, colours = _ceiling(learners), colormaps["viridis"].with_extremes(over="#d9d9d9", bad="white")
    for axes, learner in zip(panels, learners, strict=True):
        traces, alphas, aucs = learner.surface
        image = axes.imshow(aucs.clip(max=2 * top), colours, vmin=0, vmax=top, origin="lower", aspect="auto")
        rows, columns = np.nonzero(np.isinf(aucs))
        axes.plot(columns, rows, "x", color="#555555", markersize=3, markeredgewidth=0.6)
        across, up = _ticks(alphas, 4), _ticks(traces, 6)
        axes.set_xticks(across, [plotting.power(alphas[place], 2) for place in across])
        axes.set_yticks(up, [f"{traces[place]:.3g}" for place in up])
        axes.grid(False)
    figure.colorbar(image, ax=panels, label=_AUC, extend="max", aspect=30)
    figure.supxlabel("Step size α", fontsize=10)
    figure.supylabel(_trace_name(learners), fontsize=10)
    return figure


def best_curves(learners: list[LearnerResults]) -> Figure:
    figure = plotting.new_figure(7.5, 4)
    axes, top, later = figure.subplots(), _ceiling(learners), 0.0
    for index, learner in enumerate(learners):
        steps, mean, stderr = (learner.rerun_of(learner.best) or learner.best).curve()
        mean, stderr = np.nan_to_num(mean, nan=3 * top).clip(max=3 * top), np.nan_to_num(stderr).clip(max=top)
        later = max(later, mean[len(mean) > 1 :].max())
        style, label = plotting.line_style(index), learner.label + " (diverged)" * learner.best.diverged
        axes.plot(steps, mean, label=textwrap.fill(label, 45), markevery=(index % 12, 12), **style)
        axes.fill_between(steps, mean - stderr, mean + stderr, color=style["color"], alpha=0.12, linewidth=0)
    # The first bin is far above the rest, and would squeeze the curves together.
    axes.set(xlabel="Steps", ylabel="RMSVE", ylim=(0, min(top, 1.1 * later) or top))
    plotting.legend(figure, axes)
    return figure


def waterfall(learners: list[LearnerResults]) -> Figure:
    figure = plotting.new_figure(max(4, 1.2 + 0.65 * len(learners)), 4)
    axes, top, rng = figure.subplots(), _ceiling(learners), stream(0, "jitter")
    for index, learner in enumerate(learners):
        aucs = np.array([setting.auc for setting in learner.settings])
        stable, many = aucs[np.isfinite(aucs)], len(aucs) > 300
        axes.scatter(
            index + rng.uniform(-0.35, 0.35, len(stable)),
            stable.clip(max=top),
            s=3 if many else 10,
            color=plotting.line_style(index)["color"],
            alpha=0.4 if many else 0.7,
            linewidths=0,
            rasterized=many,
        )
    shares = [np.mean([setting.diverged for setting in learner.settings]) for learner in learners]
    above = axes.secondary_xaxis("top")
    above.set_xticks(range(len(learners)), [f"{share:.0%}" if not 0 < share < 0.01 else "<1%" for share in shares])
    above.set_xlabel("Share of settings that diverged")
    labels = [textwrap.fill(learner.label, 25) for learner in learners]
    axes.set_xticks(range(len(learners)), labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.set(ylabel=_AUC, ylim=(0, 1.02 * top), xlim=(-0.6, len(learners) - 0.4))
    return figure


def _best_file(learner: LearnerResults) -> dict[str, Any]:
    """A file keeps values for its own best setting alone."""
    return min(learner.files, key=lambda arrays: (arrays["diverged"][arrays["best"]], arrays["auc"][arrays["best"]]))


def values_by_state(learners: list[LearnerResults]) -> Figure:
    figure = plotting.new_figure(7.5, 4)
    axes, first = figure.subplots(), _best_file(learners[0])
    active = first["active"]
    places = np.flatnonzero(active[0]) if len(active) == 1 else np.arange(active.sum())
    axes.plot(places, first["true_values"][active], color="#bbbbbb", linewidth=5, marker="o", label="true values")
    for index, learner in enumerate(learners):
        arrays = _best_file(learner)
        if not learner.best.diverged and np.array_equal(arrays["active"], active):
            axes.plot(
                places,
                arrays["learned_values"][active],
                label=textwrap.fill(learner.label, 45),
                **plotting.line_style(index),
            )
    axes.set(xlabel="State" if len(active) == 1 else "Active states, question by question", ylabel="Value")
    axes.locator_params(axis="x", integer=True)
    plotting.legend(figure, axes)
    return figure


def values_on_map(learner: LearnerResults) -> Figure:
    arrays = _best_file(learner)
    questions, true = len(arrays["active"]), arrays["true_values"]
    figure = plotting.new_figure(1.4 + 1.15 * questions, 3)
    grid = figure.subplots(2, questions, squeeze=False, sharex=True, sharey=True)
    colours = colormaps["viridis"].with_extremes(bad="#eeeeee")
    for row, name, values in zip(grid, ("True", learner.label), (true, arrays["learned_values"]), strict=True):
        row[0].set_ylabel(textwrap.fill(name, 16) + "\ny")
        for question, axes in enumerate(row):
            cells = np.where(arrays["active"][question], values[question], np.nan).reshape(arrays["map_shape"])
            image = axes.imshow(cells, colours, vmin=true[arrays["active"]].min(), vmax=true.max(), origin="lower")
            axes.grid(False)
            grid[0, question].set_title(f"Question {question}")
            grid[1, question].set_xlabel("x")
    figure.colorbar(image, ax=grid, label="Value", extend="both")
    return figure
