"""curve.png: one run's learning curve."""

import math

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.types import Metrics
from rlrun.run.folder import RunFolder


def draw_curve(folder: RunFolder, rows: list[Metrics], metric: str, config: RunConfig) -> None:
    if not rows:
        return
    from rlrun.core import plotting

    steps, mean, stderr = (
        np.array([row.get(name, math.nan) for row in rows]) for name in ("step", f"{metric}_mean", f"{metric}_stderr")
    )
    shown = np.abs(mean) < 1e100
    steps, mean, stderr = steps[shown], mean[shown], stderr[shown]
    choices, label, colour = folder.choices(), plotting.metric_label(metric), plotting.COLOURS[0]
    with plotting.styled():
        figure = plotting.new_figure()
        # Fixed margins take half the time of fitted ones, which matters in a short job.
        figure.set_layout_engine("none")
        axes = figure.add_axes((0.14, 0.12, 0.82, 0.8))
        axes.plot(steps, mean, color=colour, marker="o" if len(steps) < 30 else "", markersize=3)
        if np.isfinite(stderr).any():
            axes.fill_between(steps, mean - stderr, mean + stderr, color=colour, alpha=0.2, linewidth=0)
            label += " (mean ± standard error)"
        if len(mean) and mean.min() > 0 and mean.max() > 1e3 * mean.min():
            plotting.logarithmic(axes.yaxis)
        axes.set(xlabel=config.unit.capitalize(), ylabel=label)
        values = config.shown()
        task = values["env"].get("id") if choices.get("env") == config.env.kind else None
        axes.set_title(f"{values['label'] or choices.get('agent', '')} on {task or choices.get('env', '')}")
        plotting.save_figure(figure, folder.path / "curve.png")
