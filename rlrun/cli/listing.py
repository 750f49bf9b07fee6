"""`rlrun list`."""

import textwrap
from argparse import ArgumentParser

from rlrun.compose.composer import Composer
from rlrun.compose.library import Sources
from rlrun.compose.overrides import read_assignments
from rlrun.config.groups import ANYTHING
from rlrun.core.errors import InputError, warn
from rlrun.registry import BUILT_IN_FAMILIES, FAMILIES


def _line(label: str, names: list[str]) -> None:
    print(textwrap.fill(" ".join(names), 100, initial_indent=f"  {label:<12}", subsequent_indent=" " * 14))


def _by_family(composer: Composer, group: str) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {}
    nested = composer.library.nested_options(group)
    for name in composer.library.options(group) + nested:
        try:
            schema = composer.schema(group, name)
            for need, family in FAMILIES.items():
                if schema.needs == need if group == "agent" else family.takes(schema):
                    members.setdefault(need, []).append(name)
        except InputError as error:
            # A nested file may be a part of an agent or an env, and not a whole one.
            if name not in nested:
                warn(f"{group}={name}: {error}")
    return members


def run(arguments: list[str]) -> int:
    parser = ArgumentParser("rlrun list")
    parser.add_argument("--config-dir", "-cd")
    parser.add_argument("searchpath", nargs="?", metavar="hydra.searchpath=[...]")
    flags = parser.parse_args(arguments)
    typed = read_assignments([flags.searchpath] if flags.searchpath else [])
    if typed and typed[0].key != "hydra.searchpath":
        raise InputError(f"`rlrun list` takes --config-dir and hydra.searchpath, not {typed[0].key}.")
    composer = Composer(Sources.from_command(flags.config_dir, None, typed, None))
    agents, envs = _by_family(composer, "agent"), _by_family(composer, "env")
    for name, family in BUILT_IN_FAMILIES.items():
        print(f"{family.title}: these agents go with these envs")
        _line("agent=", agents[name])
        _line("env=", envs[name])
        users: dict[str, list[str]] = {}
        for agent in agents[name]:
            users.setdefault(composer.schema("agent", agent).buffer_kind, []).append(agent)
        with_users = [f"{buffer} ({', '.join(names)})" for buffer, names in users.items()]
        _line("buffer=", with_users if len(users) > 1 else list(users))
        print()
    if ANYTHING in agents:
        print("Your own trainers")
        _line("agent=", agents[ANYTHING])
        print()
    print("Whole studies")
    _line("experiment=", composer.library.options("experiment") + composer.library.nested_options("experiment"))
    return 0
