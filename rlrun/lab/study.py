"""All that `rlrun activity` finds out about one checkpoint."""

from collections.abc import Callable, Iterator
from typing import Annotated, Self

import numpy as np
import torch
from pydantic import Field, model_validator

from rlrun.agents import declaration
from rlrun.analysis.parts import Picture, Rows, Table
from rlrun.config.run import RunConfig
from rlrun.config.schema import FilePath, Integer, Natural, Schema
from rlrun.core.errors import InputError
from rlrun.core.seeding import stream
from rlrun.core.types import Array, Metrics
from rlrun.lab import neurons
from rlrun.lab.figures import Figures, lesion_picture
from rlrun.lab.fixed_points import slow_points
from rlrun.lab.trials import Trials, trials_of
from rlrun.networks.encoder import Memory
from rlrun.networks.randomness import CPU, seeded
from rlrun.solo.policy import SoloPolicy

_SILENCED_SHARES = (0.1, 0.2, 0.35, 0.5, 0.75)


class Options(Schema):
    by: str
    """The key of `info` that has a trial's condition."""
    align: str | None = None
    """Time 0 is the first step at which this key of `info` is not 0, or with KEY:NUMBER has that value."""
    recordings: FilePath | None = None
    start: Integer | None = None
    """The time of the recordings' first entry."""
    hold: Integer = 0
    """Fixed points are sought under the input of this time."""
    searches: Annotated[Natural, Field(le=1000)] = 4
    """For fixed points, in each condition."""
    lesions: Annotated[Natural, Field(le=1000)] = 3
    """Random choices of units, for each share that is silenced."""
    checkpoint: str = "latest"
    out: FilePath | None = None

    @model_validator(mode="after")
    def _start_has_recordings(self) -> Self:
        if self.start is not None and not self.recordings:
            raise ValueError("start has no effect without recordings=FILE")
        return self

    @property
    def keys(self) -> list[str]:
        return [self.by, *([self.align.partition(":")[0]] if self.align else [])]


def _untrained_activity(config: RunConfig, policy: SoloPolicy, trials: Trials) -> Array:
    """Of the cell as training began, given what the trained one read. So it shows what the inputs alone explain."""
    memory = declaration.build(policy.network.config, policy.observations, policy.actions, config.seed).encoder.memory
    assert isinstance(memory, Memory)
    episodes = np.split(trials.trace["inputs"], np.flatnonzero(np.diff(trials.trace["episode"])) + 1)
    with torch.no_grad(), seeded(CPU, config.seed, "untrained"):
        outputs = [memory.unroll(torch.tensor(input_ti[None]))[0, :, : memory.hidden] for input_ti in episodes]
    return torch.cat(outputs).double().numpy()[trials.row_rt]


def _fixed_points(policy: SoloPolicy, trials: Trials, figures: Figures, options: Options) -> Picture:
    memory = policy.network.encoder.memory
    assert isinstance(memory, Memory)
    if options.hold not in trials.time_t:
        raise InputError(f"hold={options.hold} should be a time from {trials.time_t[0]} to {trials.time_t[-1]}.")
    held_ki = trials.means("inputs")[:, options.hold - trials.time_t[0]]
    times = np.unique(np.linspace(0, len(trials.time_t) - 1, options.searches).round().astype(int))
    starts = trials.means("states")[:, times]
    points = [slow_points(memory.cell, held_i, start_jm) for held_i, start_jm in zip(held_ki, starts, strict=True)]
    return figures.fixed_points(points, options.hold)


def _lesions(config: RunConfig, draws: int, play: Callable[[list[int]], Metrics]) -> Picture:
    hidden = config.agent.cell_units
    metric, _ = config.score("return", True)
    orders = [stream(config.eval_seed, "lesions", draw).permutation(hidden).tolist() for draw in range(draws)]
    counts = [0, *(round(share * hidden) for share in _SILENCED_SHARES), hidden]
    rows: Rows = []
    for units in dict.fromkeys(tuple(sorted(order[:count])) for count in counts for order in orders):
        score = play([*config.eval.lesion, *units])[f"{metric}_mean"]
        rows.append({"share": len(units) / hidden, metric: score, "units": " ".join(map(str, units))})
    return lesion_picture(rows, metric)


def study(
    config: RunConfig,
    policy: SoloPolicy,
    trace: dict[str, Array],
    options: Options,
    play: Callable[[list[int]], Metrics],
) -> tuple[Trials, Iterator[Picture | Table]]:
    """`play` evaluates with a lesion."""
    trials = trials_of(trace, options.by, options.align)

    def parts() -> Iterator[Picture | Table]:
        if options.recordings:
            activities = {"trained": trials.each("activity"), "untrained": _untrained_activity(config, policy, trials)}
            yield Table("recordings", "", list(neurons.compare(options.recordings, options.start, trials, activities)))
        figures = Figures(trials, options.by, options.align)
        yield figures.units()
        yield figures.components()
        yield from figures.decoding()
        timing = {f"info.{key}" for key in options.keys}
        yield from (
            figures.behaviour(name) for name in trace if name.startswith(("info.", "actions")) and name not in timing
        )
        if options.searches:
            yield _fixed_points(policy, trials, figures, options)
        if options.lesions:
            yield _lesions(config, options.lesions, play)

    return trials, parts()
