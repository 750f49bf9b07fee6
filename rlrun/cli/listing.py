"""`rlrun list`."""

import textwrap
from argparse import ArgumentParser

from rlrun.compose.composer import Composer
from rlrun.compose.search_path import open_hydra
from rlrun.core.errors import InputError, warn
from rlrun.families.registry import BUILT_IN_FAMILIES


def _line(label: str, names: list[str]) -> None:
    print(textwrap.fill(" ".join(names), 100, initial_indent=f"  {label:<12}", subsequent_indent=" " * 14))


def _by_family(composer: Composer, group: str) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {}
    for name in composer.options(group):
        try:
            members.setdefault(composer.schema(group, name).family, []).append(name)
        except InputError as error:
            warn(f"{group}={name}: {error}")
    return members


def run(arguments: list[str]) -> int:
    parser = ArgumentParser("rlrun list")
    parser.add_argument("--config-dir", "-cd")
    composer = Composer(open_hydra(parser.parse_args(arguments).config_dir).config_loader)
    agents, envs = _by_family(composer, "agent"), _by_family(composer, "env")
    for name, family in BUILT_IN_FAMILIES.items():
        print(f"{family.title}: any of these agents goes with any of these envs")
        _line("agent=", agents[name])
        _line("env=", envs[name])
        users: dict[str, list[str]] = {}
        for agent in agents[name]:
            users.setdefault(composer.buffer_of(agent), []).append(agent)
        _line(
            "buffer=",
            [f"{buffer} ({', '.join(names)})" if len(users) > 1 else buffer for buffer, names in users.items()],
        )
        print()
    if "custom" in agents:
        print("Your own trainers")
        _line("agent=", agents["custom"])
        print()
    print("Whole studies")
    _line("experiment=", composer.options("experiment"))
    return 0
