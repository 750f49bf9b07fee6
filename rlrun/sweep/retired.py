"""Options of Hydra's Optuna plugin, which a stored search may name but a new one may not."""

from dataclasses import replace

from omegaconf import DictConfig

from rlrun.compose.interpolation import unresolved
from rlrun.compose.overrides import Assignment
from rlrun.core.errors import InputError

_ADVICE = {
    "direction": "It follows from the metric, and from eval.maximize.",
    "search_space": "Write the axes on the command line, or under hydra.sweeper.params.",
    "max_failure_rate": "A trial that fails gets the worst score, and the search goes on.",
}
_KEYS = tuple(f"hydra.sweeper.{name}" for name in _ADVICE)


def admitting_retired(typed: list[Assignment]) -> list[Assignment]:
    """Hydra would refuse a key that its files lack."""
    admitted = []
    for item in typed:
        if item.key.startswith(_KEYS) and not item.prefix:
            item = replace(item, prefix="++")
        admitted.append(item)
    return admitted


def refuse_retired(master: DictConfig) -> None:
    options = unresolved(master.hydra.sweeper)
    for name, advice in _ADVICE.items():
        if options.get(name) is not None:
            raise InputError(f"hydra.sweeper.{name} is not an option, so leave it out. {advice}")
    if master.hydra.runtime.choices.get("hydra/sweeper/sampler") == "motpe":
        raise InputError("Optuna has merged motpe into tpe. Write hydra/sweeper/sampler=tpe.")
