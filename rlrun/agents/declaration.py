"""Finding an algorithm's class, and the config keys that a user's class declares."""

import inspect
from typing import Any

from pydantic import create_model

from rlrun.agents.algorithm import Algorithm
from rlrun.agents.config import AlgorithmConfig
from rlrun.agents.saving import plain_attributes
from rlrun.config.groups import Chosen
from rlrun.config.schema import Integer, Real, parse
from rlrun.config.tree import with_texts
from rlrun.core.errors import InputError
from rlrun.core.imports import import_object
from rlrun.envs.actions import ActionCodec
from rlrun.envs.building import blaming
from rlrun.envs.spaces import ObservationCodec
from rlrun.networks.randomness import CPU, seeded

_PLAIN = (bool, int, float, str, list, tuple, dict, type(None))
_NO_KEYS = ("on_policy", "search_space")
_CHECKED_AS = {float: Real, int: Integer}
_OF_THE_BUFFER = {"batch_size": "batch_size", "capacity": "capacity", "buffer_size": "capacity", "burn_in": "burn_in"}
_SET_BY_RLRUN = (
    *("config", "step", "update_count", "objectives", "target_networks", "logged", "as_built", "training"),
    *("actor", "encoder", "discrete", "action_size", "encoded_size", "entries", "began_trained", "lr_share"),
)


def class_of(name: str) -> type[Algorithm]:
    found = import_object(name, "agent.algorithm")
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise InputError(f"agent.algorithm={name} is not a subclass of rlrun.Algorithm.")
    if found.__init__ is not Algorithm.__init__:
        raise InputError(
            f"agent.algorithm={name} defines __init__. Make its networks in build(self), and declare its parameters "
            "as class attributes, such as `noise: float = 0.1`."
        )
    if found.forward is not Algorithm.forward:
        raise InputError(f"agent.algorithm={name} defines forward, which is rlrun's own. Actions come from act.")
    return found


def _is_users(base: type) -> bool:
    return base.__module__.partition(".")[0] not in ("rlrun", "torch", "builtins")


def declared_keys(algorithm: type[Algorithm]) -> dict[str, tuple[Any, Any]]:
    """The type and the default of each plain class attribute that the user wrote."""
    keys: dict[str, tuple[Any, Any]] = {}
    for base in filter(_is_users, reversed(algorithm.__mro__)):
        with blaming(f"The annotations of {base.__name__} cannot be read"):
            annotations = inspect.get_annotations(base, eval_str=True)
        for name in (name for name, kind in annotations.items() if kind in (bool, int, float, str)):
            if not hasattr(algorithm, name):
                raise InputError(f"{base.__name__}.{name} needs a default, to be a config key.")
        for name, default in vars(base).items():
            if isinstance(default, _PLAIN) and not name.startswith("_") and name not in _NO_KEYS:
                guessed = {int: int | float, type(None): Any}.get(type(default), type(default))
                keys[name] = annotations.get(name, keys.get(name, (guessed,))[0]), default
    for name in keys:
        if name in _SET_BY_RLRUN or any(name in vars(base) for base in algorithm.__mro__ if not _is_users(base)):
            raise InputError(f"{algorithm.__name__}.{name} hides one of rlrun's own names. Give it another.")
        if name in _OF_THE_BUFFER:
            raise InputError(f"{algorithm.__name__}.{name} would have no effect. Set buffer.{_OF_THE_BUFFER[name]}.")
    return keys


def _checked(algorithm: type[Algorithm], schema: type[AlgorithmConfig], agent: dict[str, Any]) -> dict[str, Any]:
    """The value of each key that the class declares. Any key that neither it nor `schema` has is refused."""
    declared = declared_keys(algorithm)
    fields: dict[str, Any] = {}
    for name, (kind, default) in declared.items():
        if name not in schema.model_fields:
            fields[name] = _CHECKED_AS.get(kind, kind), default
    with blaming(f"The parameters of {algorithm.__name__} cannot be config keys"):
        own = create_model(algorithm.__name__, __base__=schema, __cls_kwargs__={"extra": "forbid"}, **fields)
        checked = parse(own, agent, "agent.")
    return {name: getattr(checked, name) for name in declared}


def completed(named: type[AlgorithmConfig], agent: dict[str, Any], chosen: Chosen) -> dict[str, Any]:
    """The agent's keys for its algorithm. `named` is the schema that they come with.

    The user's own values come first, then a stored run's, the class's defaults, and those of the built-in files.
    """
    algorithm = class_of(agent["algorithm"])
    schema = algorithm.schema(bool(agent.get("cell")), named)
    declared = {name: default for name, (_, default) in declared_keys(algorithm).items()}
    # What the files chose for one algorithm says nothing of another, but for its cell.
    inherited = schema.model_fields if schema is named or chosen.is_stored else ["algorithm", "cell"]
    values = {key: value for key, value in agent.items() if key in inherited and key in schema.model_fields}
    if chosen.is_stored:
        values = {key: agent.get(key, default) for key, default in declared.items()} | values
    else:
        values |= declared
    values |= {key: value for key, value in agent.items() if key in chosen.agent_keys}
    values = schema.defaults() | values | {"kind": schema.model_fields["kind"].default}
    return with_texts(values | _checked(algorithm, schema, values))  # type: ignore[no-any-return]


def build(config: AlgorithmConfig, observations: ObservationCodec, actions: ActionCodec, seed: int) -> Algorithm:
    config.check_actions(actions.discrete)
    kind = class_of(config.algorithm or config.built_in)
    keys = _checked(kind, type(config), config.plain()) if config.algorithm else {}
    with seeded(CPU, seed, "weights"), blaming(f"{kind.__name__}.build failed"):
        algorithm = kind(config, observations, actions, keys).eval()
    algorithm.as_built = plain_attributes(algorithm)
    return algorithm
