"""Every schema by the `kind` that selects it, and what each family is.

Stored runs name kinds, not classes, so code can move without breaking them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rlrun.config import prediction, pursuit, sac
from rlrun.config.groups import CustomAgent, NoBuffer
from rlrun.config.schema import Schema
from rlrun.core.errors import InputError, suggest


@dataclass(frozen=True)
class Family:
    title: str
    agent: str
    """The partner of an env that is named alone."""
    env: str
    """The partner of an agent that is named alone."""
    averages_runs: bool = False
    uses_gpu: bool = False


FAMILIES = {
    "sac": Family("Soft actor-critic", "lstm_sac", "pendulum", uses_gpu=True),
    "pursuit": Family("Multi-agent", "pursuit", "pursuit"),
    "prediction": Family("Prediction", "td", "collision", averages_runs=True),
}

KINDS: dict[str, Mapping[str, type[Schema]]] = {
    "agent": {
        "sac": sac.Sac,
        "recurrent_sac": sac.RecurrentSac,
        "rnn_sac": sac.RnnSac,
        "pursuit": pursuit.TeamAgent,
        **prediction.LEARNERS,
        "custom": CustomAgent,
    },
    "env": {"gym": sac.GymEnv, "pursuit": pursuit.PursuitEnv, "pettingzoo": pursuit.PettingZooEnv, **prediction.TASKS},
    "buffer": {
        "transition_replay": sac.TransitionReplay,
        "lstm_replay": sac.LstmReplay,
        "rnn_replay": sac.RnnReplay,
        "rollout": pursuit.Rollout,
        "none": NoBuffer,
    },
}


def schema_of(group: str, values: Any) -> type[Schema]:
    if not isinstance(values, Mapping):
        raise InputError(f"The config has no {group}.")
    kind = values.get("kind", "custom" if "_target_" in values else None)
    if kind is None:
        raise InputError(
            f"This {group} does not say what it builds on. Start its file with `defaults: [NAME, _self_]`, "
            f"where NAME is a built-in {group}; `rlrun list` shows them."
        )
    if str(kind) not in KINDS[group]:
        raise InputError(f"Unknown {group}.kind={kind}. {suggest(str(kind), KINDS[group])}")
    return KINDS[group][kind]
