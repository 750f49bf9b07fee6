"""Parting a team by its agents' names, or as a config lists them."""

import re
from collections.abc import Hashable
from typing import Any

from rlrun.core.errors import InputError, first_of, suggest
from rlrun.teams.envs.agents import plain_name
from rlrun.teams.envs.base import Team

Groups = dict[str, list[int]]
"""The places in the team of each part's agents."""
EVERYONE = "all"


def _label(name: Hashable) -> str:
    return "_".join(map(_label, name)) if isinstance(name, tuple) else str(name)


def labels_of(team: Team) -> list[str]:
    """The agents' names as a config writes them."""
    return [_label(name) for name in team.plain_names]


def stem(label: str) -> str:
    return re.sub(r"(^|_)\d+$", "", label) or "agent"


def as_one(team: Team) -> Groups:
    return {EVERYONE: list(range(len(team.names)))}


def _is_mixed(team: Team, places: list[int]) -> bool:
    return len({team.actions[place].is_continuous for place in places}) > 1


def by_name(team: Team) -> Groups:
    found: Groups = {}
    labels = labels_of(team)
    for place, label in enumerate(labels):
        found.setdefault(stem(label), []).append(place)
    groups: Groups = {}
    for name, places in found.items():
        groups |= {labels[place]: [place] for place in places} if _is_mixed(team, places) else {name: places}
    return groups


def as_listed(listed: dict[Any, list[Any]], team: Team, key: str) -> Groups:
    labels = labels_of(team)
    groups: Groups = {}
    for group, members in listed.items():
        named = [_label(plain_name(member)) for member in members]
        if (label := first_of(set(named) - set(labels))) is not None:
            raise InputError(f"{key}.{group}: the env has no agent {label}. {suggest(label, labels)}")
        groups[str(group)] = sorted(map(labels.index, named))
    listed_places = [place for places in groups.values() for place in places]
    for place, label in enumerate(labels):
        if (count := listed_places.count(place)) != 1:
            raise InputError(f"{key} should list every agent once, but has {label} {count} times.")
    return groups


def find_groups(setting: Any, team: Team) -> Groups:
    """`setting` is `agent.groups`."""
    if setting == "auto":
        return by_name(team)
    groups = as_one(team) if setting is None else as_listed(setting, team, "agent.groups")
    for name, places in groups.items():
        if _is_mixed(team, places):
            raise InputError(
                f"agent.groups: the group {name} has both Box and discrete actions, which one policy cannot give. "
                "Part them, as agent.groups=auto does."
            )
    return groups


def in_words(groups: Groups, team: Team) -> str:
    everyone = labels_of(team)

    def described(name: str, places: list[int]) -> str:
        labels = [everyone[place] for place in places]
        members = ", ".join(labels) if len(labels) < 4 else f"{labels[0]} … {labels[-1]}: {len(labels)} agents"
        return name if members == name else f"{name} ({members})"

    return "; ".join(described(name, places) for name, places in groups.items())
