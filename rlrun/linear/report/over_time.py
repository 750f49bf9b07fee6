"""Figures of how learning went: errors, and weights."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlrun.analysis.parts import Rows
from rlrun.analysis.statistics import smoothed
from rlrun.core import plotting
from rlrun.linear.report.panels import WIDE_RANGE, fit_errors, grid, styles, wrapped
from rlrun.linear.report.results import LearnerResults

_MOST_NAMED_WEIGHTS, _MOST_WEIGHTS, _LARGEST_DRAWN = 16, 200, 1e30


def _mark_end(axes: Axes, x: float, y: float, colour: str) -> None:
    axes.plot(x, y, "x", color=colour, markersize=7, clip_on=False, in_layout=False)


def best_curves(learners: list[LearnerResults], smooth: int) -> tuple[Figure, Rows]:
    """Those that blow up have a panel of their own, where they flatten no other."""
    curves = [(learner.rerun_of(learner.best) or learner.best).curve() for learner in learners]
    curves = [(steps, smoothed(mean, smooth), smoothed(stderr, smooth)) for steps, mean, stderr in curves]
    rows: Rows = []
    blows_up = [
        learner.best.diverged or not (mean <= WIDE_RANGE * (learner.first_error or np.inf)).all()
        for learner, (_, mean, _) in zip(learners, curves, strict=True)
    ]
    kinds, figure = sorted(set(blows_up)), plotting.new_figure(6 + 3 * len(set(blows_up)), 4.2)
    panels = dict(zip(kinds, figure.subplots(1, len(kinds), squeeze=False).flat, strict=True))
    ranges: dict[bool, list[float]] = {kind: [] for kind in kinds}
    chosen = styles([mean for _, mean, _ in curves], [learner.place for learner in learners])
    for learner, (steps, mean, stderr), kind, style in zip(learners, curves, blows_up, chosen, strict=True):
        axes, shown = panels[kind], mean < _LARGEST_DRAWN
        steps, mean = np.r_[0, steps[shown]], np.r_[learner.first_error, mean[shown]]
        stderr = np.r_[0, np.nan_to_num(stderr[shown], posinf=0)]
        label = f"{learner.label}: {learner.best.in_words()}" + (" (diverged)" if learner.best.diverged else "")
        axes.plot(steps, mean, label=wrapped(label, 42), **style)
        axes.fill_between(steps, mean - stderr, mean + stderr, color=style["color"], alpha=0.12, linewidth=0)
        points = zip(steps.tolist(), mean.tolist(), stderr.tolist(), strict=True)
        rows += [{"learner": label, learner.unit: at, "mean": value, "stderr": error} for at, value, error in points]
        if not shown.all():
            _mark_end(axes, steps[-1], mean[-1], style["color"])
        ranges[kind] += [mean.min(), mean.max()]
    for kind, axes in panels.items():
        axes.set(xlabel=learners[0].unit.capitalize(), ylabel=learners[0].metric)
        axes.set_title("Growing without bound; × is an overflow" * kind, fontsize=9)
        fit_errors(axes, min(ranges[kind]), 1.05 * max(ranges[kind]) or 1)
        plotting.compact(axes.xaxis)
    plotting.legend(figure, *panels.values())
    return figure, rows


def weights(learners: list[LearnerResults]) -> Figure:
    """Of each learner's best setting."""
    figure, panels = grid([f"{learner.label}: {learner.best.in_words()}" for learner in learners])
    for axes, learner in zip(panels, learners, strict=True):
        arrays, row = next(iter(learner.best.by_seed.values()))
        kept_kfe = arrays["weight_curves"][row]
        lines = list(np.where(np.abs(kept_kfe[0]) < _LARGEST_DRAWN, kept_kfe[0], np.nan)[:_MOST_WEIGHTS])
        is_named = len(lines) <= _MOST_NAMED_WEIGHTS
        for number, (line, style) in enumerate(
            zip(lines, styles(lines, range(len(lines))) if is_named else [{}] * len(lines), strict=True)
        ):
            axes.plot(
                arrays["edges"], line, **(style | {"label": f"w{number + 1}"} if is_named else {"linewidth": 0.6})
            )
        of = ([f"the first {len(lines)}"] if len(lines) < kept_kfe.shape[1] else []) + (
            ["question 0"] if len(kept_kfe) > 1 else []
        )
        axes.set(xlabel=learner.unit.capitalize(), ylabel=", ".join(["Weights, mean over runs", *of]))
    if is_named:
        plotting.legend(figure, panels[0])
    return figure
