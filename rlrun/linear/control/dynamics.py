"""The compiled envs. Mountain Car and Acrobot have the equations and constants that Gymnasium's do."""

import math
from enum import IntEnum

from rlrun.core.jit import borrowing
from rlrun.core.splitmix import uniform
from rlrun.core.types import Array


class Kind(IntEnum):
    PYTHON, TABLE, MOUNTAIN_CAR, ACROBOT = range(4)


REWARD, DISCOUNT, ENDS, IS_CUT, HIDDEN = range(5)
SEEN = HIDDEN + 4
"""The entries of an env's `now_y`: what the last step gave, the env's own state, and from `SEEN` the observation."""
RESET = -1
"""The action that begins an episode."""


@borrowing
def mountain_car(now_y: Array, action: int, streams: Array) -> None:
    """Moore (1990)."""
    position, speed = now_y[SEEN], now_y[SEEN + 1]
    if action == RESET:
        position, speed = -0.6 + 0.2 * uniform(streams, 0), 0.0
    else:
        speed = min(max(speed + ((action - 1) * 0.001 - 0.0025 * math.cos(3 * position)), -0.07), 0.07)
        position = min(max(position + speed, -1.2), 0.6)
        if position == -1.2 and speed < 0:
            speed = 0.0
    now_y[SEEN], now_y[SEEN + 1] = position, speed
    now_y[REWARD] = -1.0
    now_y[ENDS] = position >= 0.5 and speed >= 0


_Joints = tuple[float, float, float, float]
"""The two angles, and how fast they turn."""


@borrowing
def _rates(start: _Joints, rate: _Joints, time: float, torque: float) -> _Joints:
    """At `start` + `time` × `rate`. Each link has a mass, a length and an inertia of 1, and g is 9.8."""
    upper, lower = start[0] + time * rate[0], start[1] + time * rate[1]
    upper_speed, lower_speed = start[2] + time * rate[2], start[3] + time * rate[3]
    cosine, sine = math.cos(lower), math.sin(lower)
    inertia = 3.5 + cosine
    coupling = 1.25 + cosine / 2
    lower_pull = 4.9 * math.sin(upper + lower)
    upper_pull = 14.7 * math.sin(upper) + lower_pull - sine * lower_speed * (lower_speed / 2 + upper_speed)
    force = torque + coupling / inertia * upper_pull - sine * upper_speed**2 / 2 - lower_pull
    lower_gain = force / (1.25 - coupling**2 / inertia)
    return upper_speed, lower_speed, -(coupling * lower_gain + upper_pull) / inertia, lower_gain


@borrowing
def acrobot(now_y: Array, action: int, streams: Array) -> None:
    """Sutton (1996), by one Runge–Kutta step of 0.2 s."""
    if action == RESET:
        for place in range(4):
            now_y[HIDDEN + place] = 0.2 * uniform(streams, 0) - 0.1
    else:
        start = now_y[HIDDEN], now_y[HIDDEN + 1], now_y[HIDDEN + 2], now_y[HIDDEN + 3]
        rate = start
        for time, weight in ((0.0, 1), (0.1, 2), (0.1, 2), (0.2, 1)):
            rate = _rates(start, rate, time, action - 1.0)
            for place in range(4):
                now_y[HIDDEN + place] += 0.2 / 6 * weight * rate[place]
    for joint in range(2):
        angle = now_y[HIDDEN + joint]
        angle -= 2 * math.pi * round(angle / (2 * math.pi))
        fastest = (4, 9)[joint] * math.pi
        now_y[HIDDEN + joint] = angle
        now_y[SEEN + 2 * joint], now_y[SEEN + 2 * joint + 1] = math.cos(angle), math.sin(angle)
        now_y[HIDDEN + 2 + joint] = now_y[SEEN + 4 + joint] = min(max(now_y[HIDDEN + 2 + joint], -fastest), fastest)
    now_y[ENDS] = -now_y[SEEN] - math.cos(now_y[HIDDEN] + now_y[HIDDEN + 1]) > 1
    now_y[REWARD] = now_y[ENDS] - 1


@borrowing
def table(
    now_y: Array, weight_a: Array, action: int, streams: Array, first_p: Array, outcome_x4: Array, weight_sa: Array
) -> None:
    """An outcome is its chance, the next state, the reward and the discount. The last pair is that of a reset."""
    pair = len(first_p) - 2 if action == RESET else int(now_y[SEEN]) * len(weight_a) + action
    taken = first_p[pair]
    if taken + 1 < first_p[pair + 1]:
        left = uniform(streams, 0) - outcome_x4[taken, 0]
        while left >= 0 and taken + 1 < first_p[pair + 1]:
            taken += 1
            left -= outcome_x4[taken, 0]
    now_y[SEEN], now_y[REWARD], now_y[DISCOUNT] = outcome_x4[taken, 1], outcome_x4[taken, 2], outcome_x4[taken, 3]
    now_y[ENDS] = now_y[DISCOUNT] == 0
    for choice in range(len(weight_a)):
        weight_a[choice] = weight_sa[int(now_y[SEEN]), choice]


@borrowing
def move(
    kind: int,
    now_y: Array,
    weight_a: Array,
    action: int,
    streams: Array,
    first_p: Array,
    outcome_x4: Array,
    weight_sa: Array,
) -> None:
    if kind == Kind.MOUNTAIN_CAR.value:
        mountain_car(now_y, action, streams)
    elif kind == Kind.ACROBOT.value:
        acrobot(now_y, action, streams)
    else:
        table(now_y, weight_a, action, streams, first_p, outcome_x4, weight_sa)
