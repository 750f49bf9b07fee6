"""Asking Optuna for trials, and telling it their scores.

Optuna's study lives in memory, and a resumed search tells it the earlier trials again. So the sweep's folder is the
only record that a search needs. A database, if one is named, gets a copy of each trial.
"""

import random
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from hydra.utils import instantiate
from omegaconf import DictConfig
from pydantic import Field

from rlrun.compose.errors import plain_errors
from rlrun.compose.interpolation import plain
from rlrun.compose.overrides import full_key
from rlrun.config.schema import Count, Schema, parse
from rlrun.core.errors import InputError, import_extra
from rlrun.core.imports import import_object
from rlrun.core.lossless import identity
from rlrun.envs.building import blaming
from rlrun.sweep.axes import MAX_JOBS, MAX_POINTS, refuse_above
from rlrun.sweep.plan import Plan
from rlrun.sweep.search_space import Axis, trial_at

Values = dict[str, Any]
_ORIGIN = "rlrun_trial"
_SQLITE = "sqlite:///"


class SearchOptions(Schema):
    """As in conf/hydra/sweeper/optuna.yaml."""

    n_trials: Annotated[Count, Field(le=MAX_JOBS)]
    n_jobs: Count
    sampler: dict[str, Any]
    storage: Any
    study_name: str | None
    custom_search_space: str | None


class Outcome(NamedTuple):
    score: float | None
    """None if the trial was pruned."""
    at_pauses: list[float]
    """Its scores up to then."""


class OptunaStudy:
    def __init__(self, config: DictConfig, plan: Plan, seed: int, maximize: bool) -> None:
        """`seed` is the sampler's, unless `config` gives it one."""
        self._optuna = import_extra("optuna", "hydra/sweeper=optuna", "optuna")
        self._optuna.logging.set_verbosity(self._optuna.logging.ERROR)
        self._states = self._optuna.trial.TrialState
        with plain_errors():
            given = {key: plain(config.hydra.sweeper[key]) for key in SearchOptions.model_fields}
        self.options = parse(SearchOptions, given, "hydra.sweeper.")
        self._config = config
        self._plan = plan
        self._axes = {stored["key"]: Axis(stored) for stored in plan.searched}
        self._study = self._optuna.create_study(direction="maximize" if maximize else "minimize")
        self._copy: Any = None
        self._seen = set[str]()
        function = self.options.custom_search_space
        self._extend = function and import_object(function, "hydra.sweeper.custom_search_space")
        sampler = {key: value for key, value in self.options.sampler.items() if value is not None}
        if "seed" in self.options.sampler:
            sampler.setdefault("seed", seed)
        self._grid = None
        if sampler["_target_"].endswith("GridSampler"):
            self._grid = self._shuffled_grid(sampler["seed"])
        else:
            with blaming("hydra.sweeper.sampler cannot be made"), warnings.catch_warnings(action="ignore"):
                self._study.sampler = instantiate(sampler, _convert_="all")

    def _shuffled_grid(self, seed: int) -> Iterator[Values]:
        count = 1
        for axis in self._axes.values():
            if axis.values is None:
                raise InputError(f"hydra/sweeper/sampler=grid needs lists of values, and {axis.key} is an interval.")
            refuse_above(count := count * len(axis.values), MAX_POINTS, "points")
        points = list(product(*(axis.values or [] for axis in self._axes.values())))
        random.Random(seed).shuffle(points)
        return (dict(zip(self._axes, point, strict=True)) for point in points)

    def connect(self, name: str) -> None:
        """Open the database. The sampler learns from the trials that other searches left under its study_name."""
        if not (url := self.options.storage):
            return
        if isinstance(url, str) and url.startswith(_SQLITE) and ":memory:" not in url:
            url = _SQLITE + str(Path(self._plan.working_folder, url.removeprefix(_SQLITE)))
        with blaming("hydra.sweeper.storage cannot be opened"):
            storage = url if isinstance(url, str) else instantiate(url)
            self._copy = self._optuna.create_study(
                storage=storage,
                study_name=self.options.study_name or name,
                direction=self._study.direction,
                load_if_exists=True,
            )
        if self._copy.direction != self._study.direction:
            raise InputError(f"study_name={self._copy.study_name} seeks the other end of its score. Choose another.")
        self._name = name
        finished = self._copy.get_trials(states=[self._states.COMPLETE, self._states.PRUNED])
        own = [one for one in finished if one.user_attrs.get(_ORIGIN, "").rpartition("#")[0] == name]
        self._copied = {one.user_attrs[_ORIGIN] for one in own}
        spaces = {key: axis.distribution for key, axis in self._axes.items()}
        for trial in finished:
            if trial not in own and trial.distributions == spaces:
                self._study.add_trial(trial)

    def _add(self, study: Any, params: Values, distributions: Values, outcome: Outcome, notes: Values) -> None:
        trial = self._optuna.trial.create_trial(
            state=self._states.PRUNED if outcome.score is None else self._states.COMPLETE,
            value=outcome.score,
            intermediate_values=dict(enumerate(outcome.at_pauses)),
            params=params,
            distributions=distributions,
            user_attrs=notes,
        )
        study.add_trial(trial)

    def _setting(self, values: Values) -> str:
        """The same for trials that differ only in axes that do not apply to them."""
        return identity(trial_at(self._plan, values).values)

    def ask(self, earlier: Values | None) -> tuple[Any, Values] | None:
        """None once a grid is used up. `earlier` are the values that this trial had, if it has been asked before."""
        if self._grid:
            point = earlier or next((point for point in self._grid if self._setting(point) not in self._seen), None)
            if point is None:
                return None
            self._seen.add(self._setting(point))
            self._study.enqueue_trial(self._params_at(point))
        with blaming("Optuna cannot choose a trial"), warnings.catch_warnings(action="ignore"):
            trial = self._study.ask({key: axis.distribution for key, axis in self._axes.items()})
            if self._extend:
                self._extend(self._config, trial)
        return trial, earlier or self._values_of(trial)

    def _params_at(self, values: Values) -> Values:
        return {key: axis.for_optuna(values[key]) for key, axis in self._axes.items() if key in values}

    def _values_of(self, trial: Any) -> Values:
        return {
            full_key(key.lstrip("+")): self._axes[key].from_optuna(param) if key in self._axes else param
            for key, param in trial.params.items()
        }

    def tell(self, number: int, trial: Any, values: Values, outcome: Outcome) -> None:
        # If not, another version of Optuna, or another history, chose it.
        is_as_asked = self._setting(self._values_of(trial)) == self._setting(values)
        with warnings.catch_warnings(action="ignore"):
            for pause, score in enumerate(outcome.at_pauses):
                trial.report(score, pause)
            if not is_as_asked:
                self._study.tell(trial, state=self._states.FAIL)
            elif outcome.score is None:
                self._study.tell(trial, state=self._states.PRUNED)
            else:
                self._study.tell(trial, outcome.score)
        # Optuna refuses an earlier trial whose value lies outside its axis, and the sampler does without it.
        with suppress(ValueError):
            params = self._params_at(values)
            if is_as_asked:
                params = trial.params | params
            distributions = {key: trial.distributions[key] for key in params}
            if not is_as_asked:
                self._add(self._study, params, distributions, outcome, {})
            if self._copy and (origin := f"{self._name}#{number}") not in self._copied:
                self._add(self._copy, params, distributions, outcome, {_ORIGIN: origin})
