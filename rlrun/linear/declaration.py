"""`@rule`: a learning rule, with what it remembers and its parameters."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from rlrun.core.errors import InputError

Update = Callable[[Any, Any, Any], Any]
"""Takes the memory `m`, the transition `t` and the parameters `p`, and assigns the new memory."""
_TAKEN = (
    "kind rule digest rmspbe bins optimizer alpha_decay_steps adam_beta1 adam_beta2 epsilon "
    "edges diverged mean stderr auc final best active first_error learner status seeds of file allow_pickle "
    "keep_runs keep_weights run_curves run_auc run_final weight_curves rows questions predictions returns "
    "online endless values values_x values_y question_errors question_baselines"
)
"""The other keys of an agent, and the names that results have beside the parameters."""


class Parameter(NamedTuple):
    default: float
    kind: Any = None
    """The type of its key, if that is narrower than any number."""


@dataclass(frozen=True)
class Rule:
    update: Update
    vectors: tuple[str, ...]
    scalars: tuple[str, ...]
    parameters: dict[str, Parameter]
    least_squares: bool = False
    """It gathers a matrix `A` and a vector `b`, and its weights solve Aw = b."""
    search_space: Mapping[str, Any] | None = None

    def __call__(self, m: Any, t: Any, p: Any) -> None:
        """So that one rule can build on another."""
        self.update(m, t, p)


def _names(given: str | Iterable[str]) -> list[str]:
    return given.replace(",", " ").split() if isinstance(given, str) else list(given)


def rule(
    vectors: str | Iterable[str] = "",
    scalars: str | Iterable[str] = "",
    search_space: Mapping[str, Any] | None = None,
    **defaults: Any,
) -> Callable[[Update], Rule]:
    """Declares a linear prediction rule, for `agent=rule agent.rule=module:function`.

    `vectors` and `scalars` name what it remembers besides the weights `w`; all of that starts at zero. The other
    keywords are its parameters, with their defaults. `search_space` has the axes that `experiment=compare` tunes.
    """
    if callable(vectors):
        raise InputError('@rlrun.rule needs brackets, as in @rlrun.rule(vectors="z", alpha=0.01).')
    kept = ("w", *(name for name in _names(vectors) if name != "w")), tuple(_names(scalars))
    for name in (names := [*kept[0], *kept[1]]):
        if not str(name).isidentifier() or names.count(name) > 1:
            raise InputError(f"@rlrun.rule: {name!r} should be a name that no other vector or scalar has.")
    parameters = {name: one if isinstance(one, Parameter) else Parameter(one) for name, one in defaults.items()}
    for name, (default, _) in parameters.items():
        if name in _TAKEN.split() or name.startswith("_"):
            raise InputError(f"@rlrun.rule: a parameter cannot be called {name}, which rlrun uses itself.")
        if isinstance(default, bool) or not isinstance(default, Real) or not math.isfinite(default):
            raise InputError(f"@rlrun.rule: the default of {name} should be a finite number, not {default!r}.")
    return lambda update: Rule(update, *kept, parameters, search_space=search_space)
