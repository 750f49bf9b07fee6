"""Matching one team to another by the names of its agents, and of the parts of their Dicts and of its state."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from rlrun.core.errors import InputError
from rlrun.envs.spaces import Space, forms_in, in_order_of, parts_of
from rlrun.teams.envs.base import Team


def _parts(space: Space) -> frozenset[Any]:
    return frozenset(forms_in(space).items())


@contextmanager
def _blaming_its_size(team: Team, trained: Team | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if trained is None or len(team.names) == len(trained.names):
            raise
        raise InputError(
            f"{error} The env has {len(team.names)} agents here and had {len(trained.names)}, and its spaces change "
            "with that number. Train with this number, or with spaces that keep their size, such as the nearest few."
        ) from None


def arranged(team: Team, model: Team | None) -> Team:
    """In the order of `model`, as far as that has its names. Agents whose Dicts have the same keys get one order."""
    known = dict(zip(model.plain_names, model.observation_spaces, strict=True)) if model else {}
    ranks = {name: rank for rank, name in enumerate(known)}
    team = team.only(sorted(range(len(team.names)), key=lambda place: ranks.get(team.plain_names[place], len(ranks))))
    first_of_kind: dict[Any, Space] = {}
    for space in [*known.values(), *team.observation_spaces]:
        first_of_kind.setdefault(_parts(space), space)
    seen = []
    for name, space in zip(team.plain_names, team.observation_spaces, strict=True):
        order = known.get(name, first_of_kind[_parts(space)])
        with _blaming_its_size(team, model):
            seen.append(in_order_of(order, space, f"{name}'s observation"))
    team = replace(team, observation_spaces=seen)
    if model is None:
        return team
    if set(model.state_parts) == set(team.state_parts):
        team = replace(team, state_parts=model.state_parts)
    return replace(team, grids=model.grids, pictures=model.pictures)


def order_of(team: Team) -> list[Any]:
    """What `arranged` may change."""
    paths = [[part.path for part in parts_of(space)] for space in team.observation_spaces]
    return [team.plain_names, paths, team.state_parts, team.grids, team.pictures]


def refuse_other_spaces(trained: Team, seat: int, team: Team, place: int) -> None:
    name = team.plain_names[place]
    with _blaming_its_size(team, trained):
        in_order_of(trained.observation_spaces[seat], team.observation_spaces[place], f"{name}'s observation")
        in_order_of(trained.action_spaces[seat], team.action_spaces[place], f"{name}'s action")


def refuse_strangers(team: Team, trained: Team, any_names: bool = False) -> None:
    """With `any_names`, an agent may be new, so long as it observes and acts as one that was trained did."""
    if not any_names and set(team.plain_names) != set(trained.plain_names):
        raise InputError(
            f"The agents are {team.plain_names} here, but were {trained.plain_names} in training. "
            "The networks know them by name. Only those trained with agent.control=shared agent.agent_id=false "
            "can start a run with others."
        )
    kinds = list(map(_parts, trained.observation_spaces))
    for place, (name, seen) in enumerate(zip(team.plain_names, team.observation_spaces, strict=True)):
        if name in trained.plain_names:
            seat = trained.plain_names.index(name)
        else:
            seat = kinds.index(_parts(seen)) if _parts(seen) in kinds else 0
        refuse_other_spaces(trained, seat, team, place)
