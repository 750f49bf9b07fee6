"""Finding who plays against whom, from what random play pays them."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress

import numpy as np

from rlrun.config.groups import EnvConfig
from rlrun.core.seeding import stream
from rlrun.core.types import Array
from rlrun.teams.envs.base import Team, TeamEnv
from rlrun.teams.envs.catalogue import make_team_env
from rlrun.teams.envs.config import OutsideTeamEnv
from rlrun.teams.groups import Groups, as_one, labels_of

_MOST_EPISODES, _MOST_STEPS = 256, 6400
_MOST_TURNS = 20_000
"""A long game, such as chess, is seldom won by chance."""
_BLOCK = 100
"""Steps further apart than this count as independent."""
_STEADY_BLOCKS = 4
"""Rivals that stay the same for this long are settled."""
_FEWEST_RETURNS, _CONSTANT_SHARE = 12, 0.02


def _are_plainly_allies(reward_tn: Array, episodes: int) -> bool:
    """So that a slow env is not played for longer than it takes to see that."""
    if (reward_tn == reward_tn[:, :1]).all() and len(np.unique(reward_tn)) > 2:
        return True
    has_seen_enough = reward_tn.any() and (4 * episodes >= _MOST_EPISODES or 4 * len(reward_tn) >= _MOST_STEPS)
    return bool(has_seen_enough and not ((reward_tn.max(axis=1) > 0) & (reward_tn.min(axis=1) < 0)).any())


def _pull_apart(blocks: list[Array]) -> Array:
    """The pairs whose rewards have a product that is negative beyond chance."""
    agents = blocks[0].shape[1]
    total_nn, square_nn = np.zeros((2, agents, agents))
    for reward_tn in blocks:
        product_nn = reward_tn.T @ reward_tn
        total_nn += product_nn
        square_nn += np.square(product_nn)
    return np.asarray(total_nn < -(2 + math.sqrt(4 * math.log(agents))) * np.sqrt(square_nn))


def _cancel(product_nn: Array, share: float) -> Array:
    """The pairs whose sum has at most this share of the square that they have apart."""
    apart_nn = np.diag(product_nn) + np.diag(product_nn)[:, None]
    return np.asarray((product_nn < 0) & (apart_nn + 2 * product_nn <= share * apart_nn))


def opposed_pairs(reward_tn: Array, ends: list[int]) -> Array:
    """One gains what the other loses: exactly, as a rule, or since their returns have a constant sum."""
    cuts = sorted({*ends, *range(_BLOCK, len(reward_tn), _BLOCK)})
    opposed_nn = _cancel(reward_tn.T @ reward_tn, 1e-9)
    # Without centring, a steady cost beside a steady wage would count. With it alone, taking turns to be paid would.
    opposed_nn |= _pull_apart(np.split(reward_tn, cuts)) & _pull_apart(np.split(reward_tn - reward_tn.mean(0), cuts))
    if len(ends) >= _FEWEST_RETURNS:
        return_rn = np.array([episode.sum(axis=0) for episode in np.split(reward_tn, ends)[:-1]])
        covariance_nn = np.cov(return_rn.round(9), rowvar=False).round(12)
        is_one_prize = covariance_nn.sum() < _CONSTANT_SHARE * covariance_nn.trace()
        opposed_nn |= covariance_nn < 0 if is_one_prize else _cancel(covariance_nn, _CONSTANT_SHARE)
    return opposed_nn


def sides_from(reward_tn: Array, ends: list[int], groups: Groups, team: Team) -> Groups:
    """A group that holds rivals is split, and parts whose rewards go together are joined."""
    if not reward_tn.any():
        return as_one(team)
    reward_tn = reward_tn / np.abs(reward_tn).max()
    opposed_nn = opposed_pairs(reward_tn, ends)
    if not opposed_nn.any():
        return as_one(team)
    covariance_nn = np.cov(reward_tn, rowvar=False, ddof=0)
    labels = labels_of(team)
    parts: Groups = {}
    for name, places in groups.items():
        holds_rivals = opposed_nn[np.ix_(places, places)].any()
        parts |= {labels[place]: [place] for place in places} if holds_rivals else {name: places}
    sides: list[tuple[list[str], list[int]]] = []
    for name, places in parts.items():
        for names, members in sides:
            across = np.ix_(places, members)
            if not opposed_nn[across].any() and covariance_nn[across].sum() >= 0:
                names.append(name)
                members += places
                break
        else:
            sides.append(([name], list(places)))
    return {"_and_".join(names) if len(names) < 4 else f"{names[0]}_and_allies": sorted(own) for names, own in sides}


def _play_at_random(env: TeamEnv) -> Iterator[tuple[Array, list[int]]]:
    """Again and again: each step's rewards so far, and the number of steps at each episode's end."""
    rng = stream(0, "sides")
    reward_tn: list[Array] = []
    ends: list[int] = []
    while len(reward_tn) < (_MOST_TURNS if env.team.takes_turns else _MOST_STEPS) and len(ends) < _MOST_EPISODES:
        for _ in range(_BLOCK):
            if not env.alive_en.any():
                env.begin(np.zeros(1, int), np.array([len(ends)]))
            env.step(env.random_actions(rng))
            reward_tn.append(env.reward_en[0].copy())
            ends += [] if env.alive_en.any() else [len(reward_tn)]
        yield np.array(reward_tn), ends


def find_sides(config: EnvConfig, groups: Groups, team: Team) -> Groups:
    """The same for every seed."""
    found = [as_one(team)]
    if not isinstance(config, OutsideTeamEnv) or len(team.names) < 2:
        return found[0]
    # If the env fails, the run will meet that too.
    with suppress(Exception), closing(make_team_env(config, 1, 0, "sides", like=team)) as env:
        for reward_tn, ends in _play_at_random(env):
            found.append(sides_from(reward_tn, ends, groups, team))
            is_steady = found[-_STEADY_BLOCKS:] == found[-1:] * _STEADY_BLOCKS
            if is_steady if len(found[-1]) > 1 else _are_plainly_allies(reward_tn, len(ends)):
                break
    return found[-1]
