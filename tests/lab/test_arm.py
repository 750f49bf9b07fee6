"""The arm, against equations of motion that are derived here from its energy."""

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

from rlrun import InputError
from rlrun.envs import limb
from rlrun.envs.arm import STEP_SECONDS, Arm


def along(length, angle):
    return length * torch.stack([angle.cos(), angle.sin()])


def hand(angles):
    return along(0.30, angles[0]) + along(0.33, angles.sum())


def inertia(angles):
    """Of a rod on a hinge, and a forearm of 1 kg that moves and turns about its centre."""
    moving = torch.func.jacrev(lambda q: along(0.30, q[0]) + along(0.16, q.sum()))(angles)
    return moving.T @ moving + (0.045 - 0.16**2) + torch.tensor([[0.025, 0], [0, 0]])


def rates(_, state, excitation, force, curl):
    angles, speeds, activation = torch.tensor(state).split([2, 2, 6])
    arms, reach = torch.tensor(limb.MOMENT_ARMS), torch.func.jacrev(hand)(angles)
    pull = 100 * activation * (1 - 20 * arms @ (angles - torch.tensor(limb.REST)) - 10 * arms @ speeds).clamp(min=0)
    x, y = reach @ speeds
    torque = arms.T @ pull - 0.05 * speeds + reach.T @ (torch.tensor(force) + curl * torch.stack([-y, x]))
    change = torch.func.jacrev(inertia)(angles)
    torque += 0.5 * torch.einsum("i,ijk,j->k", speeds, change, speeds) - change @ speeds @ speeds
    return np.concatenate([speeds, torch.linalg.solve(inertia(angles), torque), (excitation - state[4:]) / 0.04])


def test_the_dynamics_follow_lagranges_equations():
    env = Arm(curl=8, bump=3, cue_step=0, shortest_delay=1, longest_delay=1, bump_after=0, targets=1)
    env.reset(seed=0)
    state = env.state[0].copy()
    for step, excitation in enumerate(np.repeat(np.random.default_rng(0).random((2, 6)), 4, axis=0)):
        info = env.step(excitation[None])[4]
        force = np.array([0, 3.0 * (1 <= step < 6)])
        state = solve_ivp(rates, (0, STEP_SECONDS), state, args=(excitation, force, 8), rtol=1e-6, atol=1e-8).y[:, -1]
    assert np.abs(state[:2] - limb.REST).max() > 0.03
    np.testing.assert_allclose(env.state[0], state, atol=1e-4)
    np.testing.assert_allclose(info["hand"][0], hand(torch.tensor(state[:2])), atol=1e-5)


def test_a_trial_has_a_cue_a_delay_a_go_signal_and_late_feedback():
    env = Arm(16, "rgb_array", cue_steps=3)
    steps = [env.reset(seed=1), *(env.step(np.tile([1, 0, 0, 0, 0, 0], (16, 1)))[::4] for _ in range(60))]
    seen = np.array([observation for observation, _ in steps])
    phase, place = (np.array([info[key] for _, info in steps]) for key in ("phase", "hand"))
    assert np.bincount(steps[0][1]["condition"]).tolist() == [2] * 8
    assert np.flatnonzero(seen[:, 0, :2].any(axis=1)).tolist() == [4, 5, 6]
    delays = (phase == 1).sum(axis=0)
    assert delays.min() >= 10 and delays.max() <= 24 and len(set(delays)) > 3 and (seen[..., 2] == (phase == 2)).all()
    np.testing.assert_allclose(seen[3:, :, 3:5], (place[:-3] - place[0]) / 0.1, atol=1e-5)
    assert np.shape(env.render()) == (16, 256, 256, 3)
    with pytest.raises(InputError, match="curly"):
        Arm(curly=1)
