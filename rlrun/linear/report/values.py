"""Figures of what was learned, beside the truth."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlrun.analysis.parts import Rows
from rlrun.core import plotting
from rlrun.core.types import Array
from rlrun.linear.report.panels import MOST_QUESTIONS, stack, styles, wrapped
from rlrun.linear.report.results import LearnerResults

_MOST_MARKED, _TRUTH = 40, "#bbbbbb"


def _draw_beside(axes: Axes, x: Array, truth: Array | None, lines: dict[tuple[str, int], Array], name: str) -> None:
    """A line far from the truth leaves the scale, so that it flattens no other."""
    if truth is not None:
        axes.plot(x, truth, color=_TRUTH, linewidth=4, marker="o" if len(x) <= _MOST_MARKED else "", label=name)
    near = [line for line in lines.values() if np.isfinite(line).all()]
    if truth is not None and near:
        misses = [np.abs(line - truth).max() for line in near]
        most = max(3 * np.abs(truth).max(), 10 * min(misses))
        near = [line for line, miss in zip(near, misses, strict=True) if miss <= most]
    chosen = styles(list(lines.values()), [place for _, place in lines])
    for ((label, _), line), style in zip(lines.items(), chosen, strict=True):
        is_near = any(line is one for one in near)
        style |= {"markevery": None} if len(x) <= _MOST_MARKED else {}
        axes.plot(
            x,
            np.where(is_near, line, np.nan),
            label=wrapped(label + (" (off the scale)" if not is_near else ""), 42),
            **style,
        )


def _drawable(learners: list[LearnerResults], name: str) -> dict[tuple[str, int], Array]:
    """By each one's label and colour."""
    kept = {(learner.kept[0], learner.place): learner.kept[1][name] for learner in learners}
    return {key: values for key, values in kept.items() if values.shape == learners[0].kept[1][name].shape}


def by_state(learners: list[LearnerResults]) -> Figure:
    first, learned = learners[0].kept[1], _drawable(learners, "learned_values")
    count = len(first["active"])
    figure, panels = stack([f"Question {number}" if count > 1 else "" for number in range(count)])
    for number, axes in enumerate(panels):
        states = np.flatnonzero(first["active"][number])
        truth = first["true_values"][number]
        # Where neighbouring states have nothing to do with each other, their order shows nothing.
        is_jagged = len(states) > _MOST_MARKED and np.abs(np.diff(truth[states])).sum() > 6 * np.ptp(truth[states])
        states = states[np.argsort(truth[states], kind="stable")] if is_jagged else states
        lines = {label: values[number, states] for label, values in learned.items()}
        _draw_beside(axes, np.arange(len(states)) if is_jagged else states, truth[states], lines, "true values")
        axes.set(xlabel="States, in order of true value" if is_jagged else "State", ylabel="Value")
        axes.locator_params(axis="x", integer=True)
    plotting.legend(figure, panels[0])
    return figure


def predictions(learners: list[LearnerResults]) -> Figure:
    first, predicted = learners[0].kept[1], _drawable(learners, "predictions")
    figure, panels = stack(first["questions"].tolist())
    for number, axes in enumerate(panels):
        lines = {label: values[number] for label, values in predicted.items()}
        truth = first["returns"][number] if "returns" in first else None
        _draw_beside(axes, first["rows"], truth, lines, "the return that followed")
        axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    figure.supxlabel("Row of the log", fontsize=9)
    figure.supylabel("Prediction of the final weights", fontsize=9)
    plotting.legend(figure, panels[0])
    return figure


def on_map(learner: LearnerResults) -> Figure:
    label, arrays = learner.kept
    active, true = arrays["active"][:MOST_QUESTIONS], arrays["true_values"]
    height, width = arrays["map_shape"]
    side = 1.15 if len(active) > 2 else 2.2
    figure = plotting.new_figure(max(5.5, 2 + side * len(active) * min(3, width / height)), 1.2 + 2 * side)
    panels = figure.subplots(2, len(active), squeeze=False, sharex=True, sharey=True)
    colours, origin = colormaps["viridis"].with_extremes(bad="#eeeeee"), arrays.get("map_starts_at_top", False)
    scale = {"vmin": true[arrays["active"]].min(), "vmax": true[arrays["active"]].max()}
    for row, name, values in zip(panels, ("True", label), (true, arrays["learned_values"]), strict=True):
        row[0].set_ylabel(wrapped(name, 18) + "\ny")
        for number, axes in enumerate(row):
            cells = np.where(active[number], values[number], np.nan).reshape(height, width)
            image = axes.imshow(cells, colours, origin="upper" if origin else "lower", **scale)
            axes.grid(False)
            axes.locator_params(integer=True)
            panels[0, number].set_title(f"Question {number}" if len(active) > 1 else "")
            panels[1, number].set_xlabel("x")
    figure.colorbar(image, ax=panels, label="Value; grey is not predicted", extend="both")
    return figure


def map_rows(learner: LearnerResults) -> Rows:
    arrays = learner.kept[1]
    return [
        {
            "question": question,
            "state": state,
            "true": arrays["true_values"][question, state],
            "learned": arrays["learned_values"][question, state],
        }
        for question, state in np.argwhere(arrays["active"]).tolist()
    ]
