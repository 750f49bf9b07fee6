"""A planar arm of two links and six muscles, in SI units.

A state has the shoulder's and the elbow's angles, their velocities, and each muscle's activation.
"""

import math

import numpy as np

from rlrun.core.jit import compiled
from rlrun.core.types import Array

UPPER, LOWER = 0.30, 0.33
"""The links' lengths."""
UPPER_INERTIA, LOWER_INERTIA = 0.025, 0.045
"""About each link's own joint."""
LOWER_MASS, LOWER_CENTRE = 1.0, 0.16
FRICTION = 0.05
REST = np.array([math.pi / 4, math.pi / 2])
MOMENT_ARMS = np.array([[0.02, 0], [-0.02, 0], [0, 0.02], [0, -0.02], [0.015, 0.02], [-0.015, -0.02]])
"""A flexor and an extensor for the shoulder, for the elbow, and across both."""
MUSCLES = len(MOMENT_ARMS)
STRENGTH, FIBRE = 100.0, 0.1
STIFFNESS, VISCOSITY = 2.0, 1.0
"""A muscle pulls with STRENGTH × activation × max(0, 1 + STIFFNESS × stretch + VISCOSITY × its rate of stretch)."""
ACTIVATION_SECONDS = 0.04
_SUBSTEPS = 4


def elbow_and_hand(angle_ej: Array) -> tuple[Array, Array]:
    """With the shoulder at the origin."""
    direction_ej = np.exp(1j * angle_ej.cumsum(axis=-1))
    place_ej = (direction_ej * (UPPER, LOWER)).cumsum(axis=-1)
    elbow, hand = (np.stack([place.real, place.imag], axis=-1) for place in np.moveaxis(place_ej, -1, 0))
    return elbow, hand


@compiled
def _rates(state: Array, excitation: Array, force: Array, curl: float, out: Array) -> None:
    shoulder, elbow, shoulder_speed, elbow_speed = state[0], state[1], state[2], state[3]
    # The hand's Jacobian.
    x_by_elbow = -LOWER * math.sin(shoulder + elbow)
    y_by_elbow = LOWER * math.cos(shoulder + elbow)
    x_by_shoulder = x_by_elbow - UPPER * math.sin(shoulder)
    y_by_shoulder = y_by_elbow + UPPER * math.cos(shoulder)
    push_x = force[0] - curl * (y_by_shoulder * shoulder_speed + y_by_elbow * elbow_speed)
    push_y = force[1] + curl * (x_by_shoulder * shoulder_speed + x_by_elbow * elbow_speed)
    coupling = LOWER_MASS * UPPER * LOWER_CENTRE
    whirl = coupling * math.sin(elbow)
    shoulder_torque = x_by_shoulder * push_x + y_by_shoulder * push_y - FRICTION * shoulder_speed
    shoulder_torque += whirl * elbow_speed * (2 * shoulder_speed + elbow_speed)
    elbow_torque = x_by_elbow * push_x + y_by_elbow * push_y - FRICTION * elbow_speed - whirl * shoulder_speed**2
    for muscle in range(MUSCLES):
        at_shoulder, at_elbow = MOMENT_ARMS[muscle]
        stretch = -(at_shoulder * (shoulder - REST[0]) + at_elbow * (elbow - REST[1])) / FIBRE
        stretching = -(at_shoulder * shoulder_speed + at_elbow * elbow_speed) / FIBRE
        pull = STRENGTH * state[4 + muscle] * max(0.0, 1 + STIFFNESS * stretch + VISCOSITY * stretching)
        shoulder_torque += at_shoulder * pull
        elbow_torque += at_elbow * pull
        out[4 + muscle] = (excitation[muscle] - state[4 + muscle]) / ACTIVATION_SECONDS
    shared = LOWER_INERTIA + coupling * math.cos(elbow)
    whole = UPPER_INERTIA + LOWER_MASS * UPPER**2 + 2 * shared - LOWER_INERTIA
    determinant = whole * LOWER_INERTIA - shared**2
    out[0] = shoulder_speed
    out[1] = elbow_speed
    out[2] = (LOWER_INERTIA * shoulder_torque - shared * elbow_torque) / determinant
    out[3] = (whole * elbow_torque - shared * shoulder_torque) / determinant


@compiled
def move(state_es: Array, excitation_ea: Array, force_ex: Array, curl: float, seconds: float) -> None:
    """In place, by Runge and Kutta's fourth-order method. `curl` pushes the hand to the left of its velocity."""
    size = state_es.shape[1]
    slope, trial, change = np.zeros(size), np.zeros(size), np.zeros(size)
    interval = seconds / _SUBSTEPS
    for copy in range(len(state_es)):
        state = state_es[copy]
        for _ in range(_SUBSTEPS):
            change[:] = 0
            for reach, weight in ((0.0, 1.0), (0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
                for entry in range(size):
                    trial[entry] = state[entry] + reach * interval * slope[entry]
                _rates(trial, excitation_ea[copy], force_ex[copy], curl, slope)
                for entry in range(size):
                    change[entry] += weight * interval / 6 * slope[entry]
            state += change
