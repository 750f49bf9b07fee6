"""The figures that a run with one setting ends with."""

from pathlib import Path

from rlrun.config.run import RunConfig
from rlrun.core import plotting
from rlrun.core.types import Array
from rlrun.linear.config import PredictionAgent
from rlrun.linear.report import over_time, values
from rlrun.linear.report.results import LearnerResults, Setting


def draw_run(folder: Path, config: RunConfig, arrays: dict[str, Array]) -> None:
    assert isinstance(config.agent, PredictionAgent)
    setting = Setting(config.agent.parameters, {config.seed: (arrays, 0)})
    learner = LearnerResults(
        getattr(config.agent, "rule", config.agent.kind), [setting], {}, [arrays], unit=config.unit
    )
    task = Path(getattr(config.env, "path", config.env.kind)).name
    with plotting.styled():
        for name, draw in (("weight_curves", over_time.weights), ("predictions", values.predictions)):
            if name in arrays:
                figure = draw([learner])
                plotting.set_title(figure, task)
                plotting.save_figure(figure, folder / f"{name.replace('_curve', '')}.png")
