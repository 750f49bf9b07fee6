"""A sweep's plan: its points, grouped into jobs. It is stored as sweep.json and expanded only on demand."""

import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from rlrun.compose.interpolation import ResolverCache
from rlrun.compose.library import Sources
from rlrun.compose.overrides import Edit, value_text
from rlrun.compose.template import Point, Template
from rlrun.config import variables
from rlrun.config.run import RunConfig
from rlrun.core.caller import COMMAND
from rlrun.core.files import replacing
from rlrun.core.results import CONFIRMED
from rlrun.core.secrets import public_values
from rlrun.run.folder import RunFolder
from rlrun.run.origin import Origin


def dimensions(keys: Iterable[str], zipped: Sequence[Sequence[str]]) -> list[list[str]]:
    """The keys, with those that move together in one list."""
    found: dict[str, list[str]] = {}
    for key in keys:
        found.setdefault(next((together[0] for together in zipped if key in together), key), []).append(key)
    return list(found.values())


def combinations(axes: Mapping[str, list[Any]], zipped: Sequence[Sequence[str]]) -> Iterator[dict[str, Any]]:
    crossed = dimensions(axes, zipped)
    for places in product(*(range(len(axes[keys[0]])) for keys in crossed)):
        yield {key: axes[key][place] for keys, place in zip(crossed, places, strict=True) for key in keys}


@dataclass
class Case:
    """One choice of groups, composed once, with the axes that apply to it."""

    labels: dict[str, Any]
    """The groups that are swept."""
    template: Template
    overrides: list[str]
    """What chose the template."""
    axes: dict[str, list[Any]] = field(default_factory=dict)
    """Each combination is a run of its own. `seed` comes last."""
    fused: dict[str, list[Any]] = field(default_factory=dict)
    """Axes whose combinations advance together."""
    chunk: int = 1
    """The most settings in one job."""
    edits: list[Edit | str] = field(default_factory=list)
    """In the command line's order. An axis is there as its key, with any + that it was typed with."""
    zipped: list[list[str]] = field(default_factory=list)
    rerun_best: list[str] = field(default_factory=list)
    bracket: int = 0
    """Under halving, only settings of one bracket compete."""

    def _shape(self, axes: Mapping[str, list[Any]]) -> list[int]:
        return [len(axes[keys[0]]) for keys in dimensions(axes, self.zipped)]

    @property
    def setting_count(self) -> int:
        return math.prod(self._shape(self.fused))

    @property
    def job_count(self) -> int:
        return math.prod(self._shape(self.axes)) * math.ceil(self.setting_count / self.chunk)

    def seed_groups(self) -> Iterator[list[dict[str, Any]]]:
        """The combinations of `axes`, in lists that differ only in their seed."""
        axes = dict(self.axes)
        seeds: list[dict[str, Any]] = [{}]
        if ["seed"] in dimensions(axes, self.zipped):
            seeds = [{"seed": seed} for seed in axes.pop("seed")]
        for point in combinations(axes, self.zipped):
            yield [point | seed for seed in seeds]

    def settings(self, start: int) -> dict[str, list[float]]:
        if not self.fused:
            return {}
        places = np.unravel_index(
            np.arange(start, min(start + self.chunk, self.setting_count)), self._shape(self.fused)
        )
        crossed = zip(dimensions(self.fused, self.zipped), places, strict=True)
        return {key: np.take(self.fused[key], at).tolist() for keys, at in crossed for key in keys}

    @property
    def _axis_keys(self) -> list[str]:
        return [edit.lstrip("+") for edit in self.edits if isinstance(edit, str)]

    def edits_at(self, point: Mapping[str, Any]) -> list[Edit]:
        """The edits of the lone run that has these values for the axes."""
        edits = []
        for edit in [*self.edits, *(key for key in point if key not in self._axis_keys)]:
            if isinstance(edit, Edit):
                edits.append(edit)
            elif (key := edit.lstrip("+")) in point:
                edits.append(Edit(key, point[key], f"{edit}={value_text(point[key])}"))
        return edits

    def at_trial(self, trial: "Trial", searched: set[str]) -> "Case":
        """A key that is not `searched` was suggested by a user's function."""
        axes = {key: [value] for key, value in trial.values.items() if key in self._axis_keys or key not in searched}
        return replace(self, labels=dict(trial.values), axes=axes | self.axes, bracket=trial.bracket)


@dataclass
class Job:
    name: str
    """Its folder, within the sweep's."""
    number: int
    case: Case
    point: dict[str, Any]
    settings: dict[str, list[float]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return max(map(len, self.settings.values()), default=1)

    def values(self, index: int = 0) -> dict[str, Any]:
        return self.point | {key: values[index] for key, values in self.settings.items()}

    def labels(self, index: int = 0) -> dict[str, Any]:
        """For tables and messages."""
        return public_values(self.case.labels | self.values(index))

    @property
    def quiet(self) -> dict[str, Any]:
        """A fused job keeps binned curves for every setting, in place of evaluations."""
        return {"eval.mode": "off"} if self.settings else {}


@dataclass
class Trial:
    case: int
    values: dict[str, Any]
    bracket: int = 0
    repeats: int | None = None
    """The number of an earlier trial with the same values. It then has no jobs of its own."""


@dataclass
class Winner:
    """An agent's best setting on a task."""

    job: int
    index: int
    """Among the settings of a fused job."""


@dataclass
class Plan:
    keys: list[str]
    """Everything that is swept."""
    cases: list[Case]
    arguments: list[str] = field(default_factory=list)
    """The overrides of the command that began the sweep."""
    sources: Sources = field(default_factory=Sources)
    local: bool = True
    """False if one of Hydra's launcher plugins runs the jobs."""
    searched: list[dict[str, Any]] = field(default_factory=list)
    """If Optuna chooses the points: the axes, as it is given them. The cases are then what trials start from."""
    suggested: list[str] = field(default_factory=list)
    """The further keys that `hydra.sweeper.custom_search_space` has chosen values for."""
    trials: list[Trial] | None = None
    folders: list[str] = field(default_factory=list)
    """Each job's name, if `hydra.sweep.subdir` gives them."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The sweep's copy of each input file, by the original's path."""
    outside: Annotated[ResolverCache, PlainValidator(ResolverCache)] = field(default_factory=ResolverCache)
    changes: dict[str, Any] = field(default_factory=dict)
    """What `rlrun resume` has overridden since."""
    command: str = field(default_factory=COMMAND.get)
    working_folder: str = field(default_factory=lambda: str(Path.cwd()))
    place: str | None = None
    """Where the sweep began, within the working folder. It tells a copied sweep its project."""
    halving: list[float] = field(default_factory=list)
    """The shares of their budgets at which settings are judged."""
    confirm: int = 0
    """How many fresh seeds the winners are run on."""
    winners: list[Winner] = field(default_factory=list)
    fresh_seeds: list[int] = field(default_factory=list)
    is_comparison: bool = False
    rerun_of: str | None = None
    """The sweep whose plan this one began from."""

    @property
    def is_search(self) -> bool:
        return self.trials is not None

    @property
    def has_secrets(self) -> bool:
        """Whether it may hold the value of an environment variable."""
        templates = [case.template.values for case in self.cases]
        is_set = any(values.get("env_set") or values.get(variables.KEY) for values in templates)
        is_typed = any("env_set" in str(edit) for case in self.cases for edit in case.edits)
        is_read = variables.KEY in self.changes or self.outside.has_met_secrets
        return is_set or is_typed or is_read

    def running_cases(self) -> list[Case]:
        if self.trials is None:
            return self.cases
        searched = set(self.keys) - set(self.suggested)
        return [self.cases[trial.case].at_trial(trial, searched) for trial in self.trials if trial.repeats is None]

    def seed_groups(self) -> Iterator[list[Job]]:
        """The jobs, in lists that differ only in their seed."""
        first = 0
        for case in self.running_cases():
            for points, start in product(case.seed_groups(), range(0, case.setting_count, case.chunk)):
                settings = case.settings(start)
                yield [Job(self._name(n), n, case, point, settings) for n, point in enumerate(points, first)]
                first += len(points)

    def _name(self, number: int) -> str:
        return self.folders[number] if number < len(self.folders) else f"jobs/{number}"

    def jobs(self) -> Iterator[Job]:
        return (job for group in self.seed_groups() for job in group)

    @property
    def job_count(self) -> int:
        return sum(case.job_count for case in self.running_cases())

    def confirming_groups(self) -> list[list[Job]]:
        """For each winner, a job for each fresh seed."""
        wanted = {winner.job for winner in self.winners}
        tuned = {job.number: job for job in self.jobs() if job.number in wanted} if wanted else {}
        numbers = count(self.job_count)
        groups = []
        for winner in self.winners:
            job = tuned[winner.job]
            name = f"{CONFIRMED}/{winner.job}" + (f"-{winner.index}" if job.settings else "")
            points = [job.values(winner.index) | {"seed": seed} for seed in self.fresh_seeds]
            groups.append([Job(f"{name}/seed{point['seed']}", next(numbers), job.case, point) for point in points])
        return groups

    def confirming_jobs(self) -> list[Job]:
        return [job for group in self.confirming_groups() for job in group]

    def point(self, job: Job, facts: Mapping[str, Any] | None = None) -> Point:
        """The lone run that equals the job, or its first setting. `facts` go into Hydra's node."""
        facts = {"mode": "MULTIRUN", "job.num": job.number, "job.id": str(job.number), **(facts or {})}
        return Point(job.case.template, job.case.edits_at(job.values()), self.outside, job.case.overrides, facts)

    def config(self, sweep: Path, job: Job) -> tuple[RunConfig, Origin]:
        point = self.point(job, {"sweep.dir": str(sweep), "sweep.subdir": job.name})
        config = point.config(sweep / job.name)
        origin = point.origin(config)
        origin.command = self.command
        origin.working_folder = self.working_folder
        origin.place = self.place and f"{self.place}/{job.name}"
        origin.shared = all(str(path) in self.inputs for path in origin.sources.values())
        origin.sources = self.copies_of(sweep, origin.sources)
        return config, origin

    def copies_of(self, sweep: Path, files: Mapping[str, Path]) -> dict[str, Path]:
        return {key: sweep / self.inputs.get(str(path), path) for key, path in files.items()}

    def keep_input(self, sweep: Path, original: Path, source: Path | None = None) -> None:
        if str(original) not in self.inputs:
            copy = Path("inputs", str(len(self.inputs)), original.name)
            (sweep / copy).parent.mkdir(parents=True, exist_ok=True)
            with replacing(sweep / copy) as partial:
                shutil.copyfile(source or original, partial)
            self.inputs[str(original)] = copy.as_posix()


def folder_of(sweep: Path, job: Job) -> RunFolder:
    return RunFolder(sweep / job.name)
