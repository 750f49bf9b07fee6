"""A sweep's plan: its points, grouped into jobs. It is stored as sweep.json and expanded only on demand."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np

from rlrun.compose.resolve import resolve
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.files import read_json, write_json
from rlrun.families.registry import upgraded
from rlrun.run.folder import SWEEP_PLAN, RunFolder, refuse_newer

FORMAT = 2


@dataclass
class Case:
    """One choice of groups, composed once, with the axes that apply to it."""

    labels: dict[str, Any]
    """The groups that are swept."""
    choices: dict[str, str]
    values: dict[str, Any]
    """The config, with its interpolations still open."""
    overrides: list[str]
    """What a user would type to run this case, without its axes."""
    axes: dict[str, list[Any]]
    """Each combination is a run of its own. `seed` comes last."""
    fused: dict[str, list[float]] = field(default_factory=dict)
    """Axes whose combinations advance together."""
    chunk: int = 1
    """The most settings in one job."""

    @property
    def setting_count(self) -> int:
        return math.prod(map(len, self.fused.values()))

    @property
    def job_count(self) -> int:
        return math.prod(map(len, self.axes.values())) * math.ceil(self.setting_count / self.chunk)

    def settings(self, start: int) -> dict[str, list[float]]:
        if not self.fused:
            return {}
        numbers = np.arange(start, min(start + self.chunk, self.setting_count))
        places = np.unravel_index(numbers, [len(values) for values in self.fused.values()])
        return {key: np.take(values, at).tolist() for (key, values), at in zip(self.fused.items(), places, strict=True)}


@dataclass
class Job:
    name: str
    """Its folder, within the sweep's."""
    case: Case
    point: dict[str, Any]
    settings: dict[str, list[float]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return max(map(len, self.settings.values()), default=1)

    def labels(self, index: int = 0) -> dict[str, Any]:
        return self.case.labels | self.point | {key: values[index] for key, values in self.settings.items()}

    @property
    def quiet(self) -> dict[str, Any]:
        """A fused job keeps binned curves for every setting, in place of evaluations."""
        return {"eval.mode": "off"} if self.settings else {}

    def config(self) -> RunConfig:
        return resolve(self.case.values, self.point | self.quiet)


@dataclass
class Plan:
    keys: list[str]
    """Everything that is swept."""
    cases: list[Case]
    arguments: list[str]
    """The overrides of the command that began the sweep."""
    config_dir: str | None
    config_name: str
    local: bool
    """False if one of Hydra's launcher plugins runs the jobs."""
    search: bool = False
    """True if Optuna chooses the points. There is then a case for each trial so far."""
    rerun_best: list[str] = field(default_factory=list)
    changes: dict[str, Any] = field(default_factory=dict)
    """What `rlrun resume` has overridden since."""

    def seed_groups(self) -> Iterator[list[Job]]:
        """The jobs, in lists that differ only in their seed."""
        number = 0
        for case in self.cases:
            others = {key: values for key, values in case.axes.items() if key != "seed"}
            seeds = [{"seed": seed} for seed in case.axes["seed"]] if "seed" in case.axes else [{}]
            for values, start in product(product(*others.values()), range(0, case.setting_count, case.chunk)):
                point, settings = dict(zip(others, values, strict=True)), case.settings(start)
                yield [Job(f"jobs/{number + i}", case, point | seed, settings) for i, seed in enumerate(seeds)]
                number += len(seeds)

    def jobs(self) -> Iterator[Job]:
        return (job for group in self.seed_groups() for job in group)

    def write(self, sweep: Path) -> None:
        write_json(
            sweep / SWEEP_PLAN, {"format": FORMAT, "jobs": sum(case.job_count for case in self.cases), **asdict(self)}
        )

    @classmethod
    def read(cls, sweep: Path) -> Self:
        document = read_json(sweep / SWEEP_PLAN)
        refuse_newer(sweep / SWEEP_PLAN, document, FORMAT)
        try:
            del document["format"], document["jobs"]
            cases = [Case(**case | {"values": upgraded(case["values"])}) for case in document["cases"]]
            return cls(**document | {"cases": cases})
        except (KeyError, TypeError) as error:
            raise InputError(f"{sweep / SWEEP_PLAN} is damaged ({error}).") from error


def folder_of(sweep: Path, job: Job) -> RunFolder:
    return RunFolder(sweep / job.name)
