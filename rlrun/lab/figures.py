"""The figures of `rlrun activity`, each with its data."""

from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlrun.analysis.marks import add_key, grid
from rlrun.analysis.parts import Picture, Rows, rows_of
from rlrun.core import plotting
from rlrun.core.types import Array
from rlrun.lab.fixed_points import FIXED, Point
from rlrun.lab.statistics import decoding_accuracy, principal_components
from rlrun.lab.trials import Trials

_MOST_PANELS = 12
_COMPONENTS = 10


def _picture(name: str, title: str, key: str, figure: Figure, rows: Rows) -> Picture:
    plotting.set_title(figure, title)
    add_key(figure, key)
    return Picture(name, key, figure, rows)


class Figures:
    def __init__(self, trials: Trials, by: str, align: str | None) -> None:
        self._trials = trials
        self._by = by
        self._time_label = f"Steps from {align}" if align else "Step"
        self._zero = int(np.abs(trials.time_t).argmin())
        self._mean_kth = trials.means("activity")
        self._components = principal_components(self._mean_kth.reshape(-1, self._mean_kth.shape[2]))
        self._path_ktp = self._components.project(self._mean_kth)[..., :_COMPONENTS]

    def _style(self, place: int) -> dict[str, Any]:
        count = len(self._trials.value_k)
        colour = matplotlib.colormaps["turbo"]((place + 0.5) / count) if count > 4 else plotting.COLOURS[place]
        return {"color": colour, "label": f"{self._by} {self._trials.value_k[place]:g}"}

    def _rows(self, value_ktn: Array, name: str) -> Rows:
        rows = []
        for value, value_tn in zip(self._trials.value_k.tolist(), value_ktn, strict=True):
            columns = {f"{name} {entry}": value_t for entry, value_t in enumerate(value_tn.T)}
            rows += rows_of({"time": self._trials.time_t} | columns, condition=value)
        return rows

    def _courses(self, value_ktn: Array, name: str, entries: list[int]) -> Figure:
        figure, panels = grid([f"{name} {entry}" for entry in entries], 4, (1.9, 1.5), sharex=True)
        for axes, entry in zip(panels, entries, strict=True):
            for place, value_t in enumerate(value_ktn[..., entry]):
                axes.plot(self._trials.time_t, value_t, linewidth=1, **self._style(place))
        for axes in panels[-4:]:
            axes.set_xlabel(self._time_label)
            axes.tick_params(labelbottom=True)
        plotting.legend(figure, panels[0])
        return figure

    def _paths(self, axes: Axes, path_ktx: Array) -> None:
        for place, path_tx in enumerate(path_ktx):
            axes.plot(*path_tx.T, marker="o", markersize=4, markevery=[self._zero], **self._style(place))

    def units(self) -> Picture:
        shown = sorted(np.argsort(-self._mean_kth.var(axis=0).mean(axis=0))[:_MOST_PANELS].tolist())
        key = "Means over trials, for the units that differ most between conditions."
        figure = self._courses(self._mean_kth, "unit", shown)
        return _picture("units", "Single units", key, figure, self._rows(self._mean_kth, "unit"))

    def _plane(self, axes: Axes) -> None:
        share_p = np.pad(self._components.share_p, (0, 1))
        self._paths(axes, np.pad(self._path_ktp, ((0, 0), (0, 0), (0, 1)))[..., :2])
        axes.set(xlabel=f"Component 0 ({share_p[0]:.0%})", ylabel=f"Component 1 ({share_p[1]:.0%})")

    def components(self) -> Picture:
        figure = plotting.new_figure(9, 4)
        plane, shares = figure.subplots(1, 2, width_ratios=[3, 2])
        self._plane(plane)
        share_p = self._components.share_p[:_COMPONENTS]
        shares.bar(range(len(share_p)), share_p, color=plotting.COLOURS[0])
        shares.plot(share_p.cumsum(), "k.-")
        shares.set(xlabel="Component", ylabel="Share of the variance, and its sum", ylim=(0, 1.02))
        plotting.legend(figure, plane)
        explained = {f"variance explained {place}": share for place, share in enumerate(share_p.tolist())}
        rows = [row | explained for row in self._rows(self._path_ktp, "component")]
        key = "Of the conditions' mean activity. Dots mark time 0."
        return _picture("components", "Principal components", key, figure, rows)

    def behaviour(self, column: str) -> Picture:
        """Two entries are drawn as a path."""
        name = column.removeprefix("info.")
        mean_ktn = self._trials.means(column)
        if mean_ktn.shape[2] != 2:
            figure = self._courses(mean_ktn, name, list(range(mean_ktn.shape[2]))[:_MOST_PANELS])
            return _picture(f"behaviour-{name}", name, "Means over trials.", figure, self._rows(mean_ktn, name))
        figure = plotting.new_figure(6, 4.5)
        axes = figure.subplots(
            subplot_kw={
                "xlabel": f"{name} 0",
                "ylabel": f"{name} 1",
            }
        )
        axes.set_aspect("equal", "datalim")
        for place, path_tx in zip(self._trials.condition_r[:200], self._trials.each(column), strict=False):
            axes.plot(*path_tx.T, color=self._style(place)["color"], linewidth=0.4, alpha=0.4)
        self._paths(axes, mean_ktn)
        plotting.legend(figure, axes)
        key = "Thick lines: means. Thin lines: trials. Dots mark time 0."
        return _picture(f"behaviour-{name}", name, key, figure, self._rows(mean_ktn, name))

    def decoding(self) -> Iterator[Picture]:
        trials = self._trials
        counts = np.bincount(trials.condition_r)
        if len(counts) < 2 or counts.min() < 2:
            return
        activity_trh = trials.each("activity").swapaxes(0, 1)
        accuracy_t = np.array([decoding_accuracy(activity_rh, trials.condition_r) for activity_rh in activity_trh])
        figure = plotting.new_figure()
        axes = figure.subplots(subplot_kw={"xlabel": self._time_label, "ylabel": "Share right", "ylim": (0, 1.02)})
        axes.plot(trials.time_t, accuracy_t, color=plotting.COLOURS[0])
        axes.axhline(counts.max() / counts.sum(), color="0.5", linestyle=":")
        key = "Held-out trials go to the condition with the nearest mean activity. Dotted: always the commonest."
        rows = rows_of({"time": trials.time_t, "accuracy": accuracy_t})
        yield _picture("decoding", f"Decoding {self._by}", key, figure, rows)

    def fixed_points(self, points: list[list[Point]], time: int) -> Picture:
        """`points` has those of each condition."""
        figure = plotting.new_figure(9, 4)
        plane, spectrum = figure.subplots(1, 2, width_ratios=[3, 2])
        self._plane(plane)
        circle = np.exp(1j * np.linspace(0, 2 * np.pi, 200))
        spectrum.plot(circle.real, circle.imag, color="0.6", linewidth=0.8)
        spectrum.set(xlabel="Eigenvalue, real part", ylabel="Imaginary part", aspect="equal")
        rows = []
        for place, own in enumerate(points):
            colour = self._style(place)["color"]
            for number, point in enumerate(own):
                is_stable = bool(np.abs(point.eigenvalues[0]) < 1)
                kind = "slow" if point.speed > FIXED else "stable" if is_stable else "unstable"
                x, y = np.pad(self._components.project(point.activity), (0, 1))[:2]
                plane.plot(x, y, {"slow": "+", "stable": "s", "unstable": "X"}[kind], color=colour, markersize=7)
                spectrum.plot(point.eigenvalues.real, point.eigenvalues.imag, ".", color=colour, markersize=3)
                row = {"condition": float(self._trials.value_k[place]), "point": number, "kind": kind}
                columns = {"state": point.state, "real": point.eigenvalues.real, "imaginary": point.eigenvalues.imag}
                rows += rows_of({"entry": np.arange(len(point.state))} | columns, **row, speed=point.speed)
        plotting.legend(figure, plane)
        key = f"With each condition's input held as at time {time}. Squares: stable. Crosses: unstable. +: only slow."
        return _picture("fixed-points", "Fixed points", key, figure, rows)


def lesion_picture(rows: Rows, metric: str) -> Picture:
    figure = plotting.new_figure()
    axes = figure.subplots(subplot_kw={"xlabel": "Share of units silenced", "ylabel": plotting.metric_label(metric)})
    share_j, score_j = (np.array([row[name] for row in rows]) for name in ("share", metric))
    shares = np.unique(share_j)
    axes.plot(share_j, score_j, "_", color=plotting.COLOURS[0])
    axes.plot(shares, [score_j[share_j == share].mean() for share in shares], color=plotting.COLOURS[0])
    return _picture("lesions", "Lesions", "Dashes: each random choice of units. Line: their mean.", figure, rows)
