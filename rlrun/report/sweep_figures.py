"""The figure that a prediction sweep ends with."""

import re
from pathlib import Path

from rlrun.core import plotting
from rlrun.report.prediction import with_step_sizes
from rlrun.report.prediction_figures import sensitivity
from rlrun.report.runs import find_runs
from rlrun.report.settings import gather_learners


def draw_sweep_figures(sweep: Path) -> None:
    runs = [run for run in find_runs([sweep]) if run.is_prediction]
    tasks = {run.task for run in runs}
    for task in tasks:
        if learners := with_step_sizes(gather_learners([run for run in runs if run.task == task])):
            suffix = "_" + re.sub(r"\W+", "_", task) if len(tasks) > 1 else ""
            with plotting.styled():
                plotting.save_figure(sensitivity(learners), sweep / f"sensitivity{suffix}.png")
