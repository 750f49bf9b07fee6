"""Filling in `${...}`."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.utils import setup_globals
from omegaconf import DictConfig, OmegaConf
from omegaconf.resolvers import oc

from rlrun.compose.errors import plain_errors
from rlrun.config.tree import Route, at, put, select, texts, updated
from rlrun.config.variables import KEY, Secret, secrets_in
from rlrun.core.lossless import identity
from rlrun.registry import FAMILIES

# OmegaConf's resolvers are global, and a sweep prepares jobs on several threads.
_RESOLVERS_IN_USE = threading.Lock()


def plain(node: Any) -> Any:
    return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node


class ResolverCache(dict[str, Any]):
    """What configs have asked of the world: variables, the time, paths, the lengths of files.

    Each question keeps its first answer. A sweep stores them, so that its last job is told what its first was.
    """

    @cached_property
    def _now(self) -> datetime:
        return datetime.now()

    def ask(self, name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        question = f"{name} {identity(arguments)}"
        if question not in self:
            self[question] = function(*arguments)
        return self[question]

    @property
    def has_met_secrets(self) -> bool:
        sources = [answer for question, answer in self.items() if question.startswith("init_from ")]
        return any(question.startswith("oc.env ") for question in self) or any(one[KEY] for one in sources)

    def absolute(self, path: str) -> str:
        return str(self.ask("path", lambda text: str(Path(text).expanduser().absolute()), path))

    def resolvers(self, variables: Mapping[str, str]) -> dict[str, Callable[..., Any]]:
        def remembered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *arguments: self.ask(name, function, *map(plain, arguments))

        def variable(name: str, *default: Any) -> Any:
            return variables[name] if name in variables else self.ask("oc.env", oc.env, name, *default)

        own = {f"rlrun.{name}": function for family in FAMILIES.values() for name, function in family.resolvers.items()}
        asking = {name: remembered(name, function) for name, function in (own | {"now": self._now.strftime}).items()}
        return asking | {"oc.env": variable}


def interpolations(tree: Any) -> str:
    """All the text in `tree` that has any, to be searched for what they read."""
    return " ".join(text for _, text in texts(tree) if "${" in text)


def unresolved(config: Any) -> Any:
    return OmegaConf.to_container(config, enum_to_str=True)


@contextmanager
def _resolving_with(resolvers: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
    with _RESOLVERS_IN_USE:
        for name, resolver in resolvers.items():
            OmegaConf.register_new_resolver(name, resolver, replace=True)
        try:
            yield
        finally:
            # They hold variables' values, and submitit writes every registered resolver to a file.
            for name in resolvers:
                OmegaConf.clear_resolver(name)
            OmegaConf.register_new_resolver("oc.env", oc.env, replace=True)
            setup_globals()


def _from_hydra(key: str, *, _root_: DictConfig) -> Any:
    """Hydra's own reads the global HydraConfig, which holds one job at a time."""
    return OmegaConf.select(_root_.hydra, key)


def resolved(tree: dict[str, Any], key: str, outside: ResolverCache, variables: Mapping[str, str] | None = None) -> Any:
    """The value at `key`; with no key, all but Hydra's node. `variables` come before the environment's."""
    wanted = select(tree, key) if key else {name: value for name, value in tree.items() if name != "hydra"}
    if not interpolations(wanted):
        return wanted
    # Building nodes is most of the cost, and Hydra's are many.
    reads_hydra = "hydra" in key + interpolations([value for name, value in tree.items() if name != "hydra"])
    with plain_errors(), _resolving_with(outside.resolvers(variables or {}) | {"hydra": _from_hydra}):
        config = OmegaConf.create({name: value for name, value in tree.items() if name != "hydra" or reads_hydra})
        return plain(OmegaConf.select(config, key)) if key else {name: plain(config[name]) for name in wanted}


def traced_to_variables(tree: dict[str, Any], outside: ResolverCache, env_set: Mapping[str, str]) -> list[Secret]:
    """The interpolations in `tree` that read an environment variable, by themselves or through other values."""
    known = secrets_in({KEY: tree.get(KEY, []), "env_set": env_set})
    if not (known or "oc.env" in interpolations(tree)):
        return []
    resolvers = outside.resolvers(env_set)
    read: dict[str, str] = {}

    def variable(name: str, *default: Any) -> Any:
        value = resolvers["oc.env"](name, *default)
        if value is not None and [value] != list(map(str, default)):
            read[name] = value
        return value

    def secret(place: int, value: Any) -> Any:
        read.update(known[place].variables)
        return value

    spied = updated(tree, {})
    for place, one in enumerate(known):
        if (held := at(tree, one.route)) is not None:
            spied[f"secret{place}"] = held
            put(spied, one.route, f"${{rlrun.secret:{place},${{secret{place}}}}}")
    open_texts: list[tuple[Route, str]] = [(route, text) for route, text in texts(tree) if "${" in text]
    found = []
    with (
        plain_errors(),
        _resolving_with(resolvers | {"hydra": _from_hydra, "oc.env": variable, "rlrun.secret": secret}),
    ):
        config = OmegaConf.create(spied)
        for route, text in open_texts:
            if route[0] not in ("hydra", "env_set", KEY):
                read.clear()
                plain(at(config, route))
                found += [Secret(route=list(route), text=text, variables=read)] if read else []
    return found
