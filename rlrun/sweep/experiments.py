"""How a command asks to sweep: by its overrides, and by the `hydra.sweeper` node of each experiment that it names."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

from omegaconf import DictConfig
from pydantic import Field

from rlrun.compose.composer import Composer, is_experiment_group
from rlrun.compose.errors import plain_errors
from rlrun.compose.interpolation import plain, unresolved
from rlrun.compose.overrides import Assignment, full_key, read_assignment, with_params
from rlrun.config.schema import Fraction, Natural, Schema, parse
from rlrun.config.tree import flatten
from rlrun.core.errors import InputError, suggest
from rlrun.registry import KINDS
from rlrun.sweep.axes import axis_values, read_zip

OWN_TO_EACH = ("params", "only", "zip", "rerun_best")
STAGES = {"halving": False, "confirm": 0}
_USUAL_SHARES = [1 / 9, 1 / 3]


@dataclass
class Experiment:
    """One experiment's share of a sweep; the whole of it, unless experiments are swept."""

    labels: dict[str, Any]
    master: DictConfig
    assignments: list[Assignment]
    """The file's axes and the command line's."""
    optional: set[str]
    """An experiment that is narrowed to a few agents may be left with axes that none of them has."""
    zipped: list[list[str]]
    only: dict[str, list[str]]
    """For some axes, the agents that they are limited to."""
    rerun_best: list[str]


class _Limits(Schema):
    only: dict[str, list[str]]
    rerun_best: list[str]
    zip: list[Annotated[list[str], Field(min_length=2)]]


class _Stages(Schema):
    halving: bool | list[Annotated[Fraction, Field(gt=0, lt=1)]]
    confirm: Annotated[Natural, Field(le=1000)]


def is_search(master: DictConfig) -> bool:
    return "sampler" in master.hydra.sweeper


def is_comparison(master: DictConfig) -> bool:
    return bool(master.hydra.runtime.choices["hydra/sweeper"] == "compare")


def read_stages(master: DictConfig) -> tuple[list[float], int]:
    """The shares of the budget at which halving judges, and the number of confirming seeds."""
    with plain_errors():
        given = {key: plain(master.hydra.sweeper.get(key) or default) for key, default in STAGES.items()}
    stages = parse(_Stages, given, "hydra.sweeper.")
    shares = stages.halving or []
    return _USUAL_SHARES if shares is True else sorted(set(shares)), stages.confirm


def _is_built_in_key(key: str) -> bool:
    """Whether any built-in agent, env or buffer has the key. One that none has is a slip."""
    group, name, *_ = [*key.split("."), ""]
    return any(name in schema.model_fields for schema in KINDS.get(group, {}).values())


def _limits(composer: Composer, options: dict[str, Any], assignments: list[Assignment]) -> _Limits:
    """An experiment may be narrowed until it has no such axis, so any key of a built-in schema may be named."""
    only = options.get("only") or {}
    zipped = options.get("zip") or []
    given = {
        "only": flatten(only) if isinstance(only, dict) else only,
        "rerun_best": options.get("rerun_best") or [],
        "zip": [zipped] if isinstance(zipped, list) and any(isinstance(key, str) for key in zipped) else zipped,
    }
    limits = parse(_Limits, given, "hydra.sweeper.")
    keys = [item.key for item in assignments]
    for option, names in (("only", limits.only), ("rerun_best", limits.rerun_best)):
        for name in names:
            if full_key(name) not in keys and not _is_built_in_key(full_key(name)):
                raise InputError(f"hydra.sweeper.{option} names {name}, which is no axis. {suggest(name, keys)}")
    for key, agents in limits.only.items():
        if any(item.is_group and item.key == full_key(key) for item in assignments):
            raise InputError(f"hydra.sweeper.only limits values, and {key} is a group. Use hydra.sweeper.zip.")
        known = composer.library.options("agent")
        if unknown := [agent for agent in agents if agent not in known]:
            raise InputError(f"hydra.sweeper.only.{key} names no agent {unknown[0]}. {suggest(unknown[0], known)}")
    return limits


def _spelled_out(composer: Composer, params: dict[Any, Any], typed: list[Assignment]) -> dict[Any, Any]:
    """As in Hydra, an interpolation may spell an axis, such as range(${runs}). Others are left to each point."""
    fixed = [item for item in typed if not item.is_sweep]
    axes = {}
    for name, text in params.items():
        if isinstance(text, str) and re.fullmatch(r"\$\{[^}]*\}|\w+\(.*\$\{.*\)", text):
            with suppress(InputError):
                spelled = composer.point([*fixed, Assignment("axis", "0", given=(text,))]).at("axis")
                if isinstance(spelled, str) and read_assignment(f"{name}={spelled}").is_sweep:
                    axes[name] = spelled
    for name, spelled in axes.items():
        if "oc.env" in params[name] and not re.fullmatch(r"(\w+\()?[-+\d.,^eE_ ]+\)?", spelled):
            raise InputError(
                f"hydra.sweeper.params.{name} would put a variable's text in tables. Write its values out."
            )
    return params | axes


def _experiment(
    composer: Composer, typed: list[Assignment], places: dict[str, int], swept: dict[str, list[Any]]
) -> Experiment:
    labels = {key: swept[key][place] for key, place in places.items()}
    chosen = [item.choosing(labels[item.key]) if item.key in labels else item for item in typed]
    master = composer.master(chosen)
    options = unresolved(master.hydra.sweeper)
    assignments = composer.recognise_groups(
        with_params(_spelled_out(composer, options.get("params") or {}, chosen), chosen)
    )
    for item in assignments:
        if item.is_hydra and item.is_sweep:
            raise InputError(f"{item.key} cannot be swept: it is one of Hydra's own settings.")
    limits = _limits(composer, options, assignments)
    zipped = []
    if limits.zip:
        if is_search(master):
            raise InputError("hydra.sweeper.zip is for grids. Optuna chooses each axis by itself.")
        lengths = {item.key: len(axis_values(item, composer.library)) if item.is_sweep else 1 for item in assignments}
        zipped = read_zip(limits.zip, lengths | {key: len(values) for key, values in swept.items()})
    # An axis that moves with the experiment has one value in each.
    for key, keys in product(places, zipped):
        for number, item in enumerate(assignments):
            if key in keys and item.key in keys and item.is_sweep:
                value = axis_values(item, composer.library)[places[key]]
                assignments[number] = item.choosing(value)
                labels[item.key] = value
    optional = {item.key for item in assignments if _is_built_in_key(item.key)} - {item.key for item in typed}
    optional = optional if master.hydra.runtime.choices.get("experiment") else set()
    only = {full_key(key): agents for key, agents in limits.only.items()}
    return Experiment(labels, master, assignments, optional, zipped, only, list(map(full_key, limits.rerun_best)))


def _way_of_running(master: DictConfig) -> dict[str, Any]:
    sweeper = {key: value for key, value in unresolved(master.hydra.sweeper).items() if key not in OWN_TO_EACH}
    return {"hydra/sweeper": sweeper, "hydra/launcher": unresolved(master.hydra.launcher)}


def read_experiments(composer: Composer, typed: list[Assignment]) -> list[Experiment]:
    swept = {
        item.key: axis_values(item, composer.library) for item in typed if is_experiment_group(item) and item.is_sweep
    }
    experiments: dict[str, Experiment] = {}
    for combination in product(*(range(len(values)) for values in swept.values())):
        places = dict(zip(swept, combination, strict=True))
        experiment = _experiment(composer, typed, places, swept)
        if all(len({places[key] for key in keys if key in places}) < 2 for keys in experiment.zipped):
            experiments.setdefault(repr(experiment.labels), experiment)
    first, *others = experiments.values()
    keys = {item.key for item in typed}
    if from_file := [item for item in first.assignments if is_experiment_group(item) and item.key not in keys]:
        # Experiments that a file's axes name bring axes of their own.
        return read_experiments(composer, from_file + typed)
    for experiment, (group, node) in product(others, _way_of_running(first.master).items()):
        if _way_of_running(experiment.master)[group] != node:
            raise InputError(
                f"{first.labels} and {experiment.labels} differ in {group}, and a sweep has only one. "
                "Choose it on the command line, or run them one after the other."
            )
    return [first, *others]
