"""Figures of how learning went, and of what was learned beside the truth."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlrun.analysis.marks import WIDE_RANGE, add_key, draw_band, fit_errors, grid
from rlrun.analysis.parts import Picture, Rows, rows_of
from rlrun.core import plotting
from rlrun.core.results import question_rows
from rlrun.core.types import Array
from rlrun.linear.report.results import LearnerResults

_MOST_QUESTIONS = 12
_MOST_MARKED = 40
_MOST_NAMED_WEIGHTS = 16
_MOST_WEIGHTS = 200
_LARGEST_DRAWN = 1e30


def _styles(lines: Sequence[Array], places: Sequence[int]) -> list[dict[str, Any]]:
    """A line that lies on earlier ones is drawn thinner than they are, so that each shows."""
    finite = [np.nan_to_num(line.astype(float), posinf=0, neginf=0) for line in lines]
    chosen = []
    for index, line in enumerate(finite):
        later = [other for other in finite[index + 1 :] if other.shape == line.shape]
        above = sum(np.abs(line - other).max() <= 0.02 * np.ptp(line) for other in later)
        marks = (index * len(line) // (8 * len(lines)), max(1, len(line) // 8))
        chosen.append(plotting.line_style(places[index]) | {"markevery": marks, "linewidth": min(6, 1.3 + 1.6 * above)})
    return chosen


def _bounded(values: Array) -> Array:
    return np.where(np.abs(values) < _LARGEST_DRAWN, values, np.nan)


def best_curves(learners: list[LearnerResults], smooth: int) -> Picture:
    """Those that blow up have a panel of their own, where they flatten no other."""
    curves = [learner.rerun_or_best.curve(smooth) for learner in learners]
    titles = []
    for learner, curve in zip(learners, curves, strict=True):
        is_calm = not learner.best.diverged and (curve["mean"] <= WIDE_RANGE * (learner.first_error or np.inf)).all()
        titles.append("" if is_calm else "Growing without bound; a line ends where it overflows")
    kinds = sorted(set(titles))
    figure, panels = grid(kinds, 2, (7.4 if len(kinds) == 1 else 5.2, 3.2))
    styles = _styles([curve["mean"] for curve in curves], [learner.place for learner in learners])
    rows: Rows = []
    for learner, curve, title, style in zip(learners, curves, titles, styles, strict=True):
        label = f"{learner.label}: {learner.best.in_words()}" + (" (diverged)" if learner.best.diverged else "")
        steps = np.r_[0, curve.pop("steps")]
        first = dict.fromkeys(curve, learner.first_error) | {"stderr": 0}
        columns = {name: _bounded(np.r_[first[name], values]) for name, values in curve.items()}
        mean, stderr, *seeds = columns.values()
        style["label"] = textwrap.fill(label, 42)
        band = (mean, mean - stderr, mean + stderr)
        draw_band(panels[kinds.index(title)], steps, band, [(steps, seed) for seed in seeds], style)
        rows += rows_of({learner.unit: steps} | columns, learner=label)
    for axes in panels:
        axes.set(xlabel=learners[0].unit.capitalize(), ylabel=learners[0].metric)
        fit_errors(axes, axes.dataLim.ymin, 1.05 * axes.dataLim.ymax or 1)
        plotting.compact(axes.xaxis)
    plotting.legend(figure, *panels)
    key = "Thick lines: means. Thin lines: each seed. Bands: ± a standard error, over seeds or one seed's repetitions."
    add_key(figure, key)
    caption = f"Each learner's best setting, from its rerun if it had one, in bins. {key}"
    if smooth > 1:
        caption += f" Each point is a moving mean over {smooth}."
    return Picture("best-curves", caption, figure, rows)


def weights(learners: list[LearnerResults]) -> Figure:
    """Of each learner's best setting."""
    figure, panels = grid([f"{learner.label}: {learner.best.in_words()}" for learner in learners], 4, (2.5, 2.3))
    for axes, learner in zip(panels, learners, strict=True):
        arrays, row = next(iter(learner.best.by_seed.values()))
        kept_kfe = arrays["weight_curves"][row]
        lines = list(_bounded(kept_kfe[0, :_MOST_WEIGHTS]))
        if len(lines) <= _MOST_NAMED_WEIGHTS:
            for number, style in enumerate(_styles(lines, range(len(lines)))):
                axes.plot(arrays["edges"], lines[number], label=f"w{number + 1}", **style)
        else:
            axes.plot(arrays["edges"], np.transpose(lines), linewidth=0.6)
        name = "Weights, mean over repetitions"
        name += f", the first {len(lines)}" if len(lines) < kept_kfe.shape[1] else ""
        name += ", question 0" if len(kept_kfe) > 1 else ""
        axes.set(xlabel=learner.unit.capitalize(), ylabel=name)
    plotting.legend(figure, panels[0])
    return figure


def _panel_for_each(questions: list[str]) -> tuple[Figure, list[Axes]]:
    if len(questions) > _MOST_QUESTIONS:
        questions = [f"{title} (of {len(questions)} questions)" for title in questions[:_MOST_QUESTIONS]]
    return grid(questions, 2, (5.2, 1.9)) if len(questions) > 4 else grid(questions, 1, (7.4, 1.9))


def _draw_beside(axes: Axes, x: Array, truth: Array | None, learners: list[LearnerResults], lines: list[Array]) -> None:
    """A line far from the truth leaves the scale, so that it flattens no other."""
    misses = np.array([np.abs(line - (0 if truth is None else truth)).max() for line in lines])
    is_near = np.isfinite(misses)
    if truth is not None:
        axes.plot(x, truth, color="#bbbbbb", linewidth=4, marker="o" if len(x) <= _MOST_MARKED else "", label="true")
        is_near &= misses <= max(3 * np.abs(truth).max(), 10 * misses.min(where=is_near, initial=np.inf))
    styles = _styles(lines, [learner.place for learner in learners])
    for learner, line, near, style in zip(learners, lines, is_near, styles, strict=True):
        if len(x) <= _MOST_MARKED:
            style["markevery"] = None
        label = learner.kept_label + ("" if near else " (off the scale)")
        axes.plot(x, np.where(near, line, np.nan), label=textwrap.fill(label, 42), **style)


def by_state(learners: list[LearnerResults]) -> Figure:
    first = learners[0].kept
    count = len(first["active"])
    figure, panels = _panel_for_each([f"Question {number}" if count > 1 else "" for number in range(count)])
    for number, axes in enumerate(panels):
        x = states = np.flatnonzero(first["active"][number])
        truth = first["true_values"][number]
        axes.set(xlabel="State", ylabel="Value")
        # Where neighbouring states have nothing to do with each other, their order shows nothing.
        if len(states) > _MOST_MARKED and np.abs(np.diff(truth[states])).sum() > 6 * np.ptp(truth[states]):
            states = states[np.argsort(truth[states], kind="stable")]
            x = np.arange(len(states))
            axes.set_xlabel("States, in order of true value")
        lines = [learner.kept["learned_values"][number, states] for learner in learners]
        _draw_beside(axes, x, truth[states], learners, lines)
        axes.locator_params(axis="x", integer=True)
    plotting.legend(figure, panels[0])
    return figure


def predictions(learners: list[LearnerResults]) -> Figure:
    first = learners[0].kept
    learners = [learner for learner in learners if learner.kept["predictions"].shape == first["predictions"].shape]
    titled = "{question}: error {error:.3g}, and {error of the mean:.3g} by predicting the mean"
    titles = [titled.format_map(row) for row in question_rows(first)] if len(learners) == 1 else []
    figure, panels = _panel_for_each(titles or first["questions"].tolist())
    for number, axes in enumerate(panels):
        lines = [learner.kept["predictions"][number] for learner in learners]
        _draw_beside(axes, first["rows"], first["returns"][number] if "returns" in first else None, learners, lines)
        axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    figure.supxlabel("Row of the log", fontsize=9)
    figure.supylabel("Return, as the final weights predict it", fontsize=9)
    plotting.legend(figure, panels[0])
    return figure


def on_map(learner: LearnerResults) -> tuple[Figure, Rows]:
    arrays = learner.kept
    active = arrays["active"]
    shown = {"true": arrays["true_values"], "learned": arrays["learned_values"]}
    count = min(len(active), _MOST_QUESTIONS)
    height, width = arrays["map_shape"]
    side = 1.15 if count > 2 else 2.2
    figure = plotting.new_figure(max(5.5, 2 + side * count * min(3, width / height)), 1.2 + 2 * side)
    panels = figure.subplots(2, count, squeeze=False, sharex=True, sharey=True)
    look = {"vmin": shown["true"][active].min(), "vmax": shown["true"][active].max()}
    look["cmap"] = colormaps["viridis"].with_extremes(bad="#eeeeee")
    look["origin"] = "upper" if arrays.get("map_starts_at_top") else "lower"
    for row, name, values in zip(panels, ("True", learner.kept_label), shown.values(), strict=True):
        row[0].set_ylabel(textwrap.fill(name, 18) + "\ny")
        for number, axes in enumerate(row):
            image = axes.imshow(np.where(active[number], values[number], np.nan).reshape(height, width), **look)
            axes.grid(False)
            axes.locator_params(integer=True)
            panels[0, number].set_title(f"Question {number}" if count > 1 else "")
            panels[1, number].set_xlabel("x")
    figure.colorbar(image, ax=panels, label="Value; grey is not predicted", extend="both")
    questions, states = np.nonzero(active)
    columns = {name: values[active] for name, values in shown.items()}
    return figure, rows_of({"question": questions, "state": states} | columns)
