"""Our pursuit beside PettingZoo's, on one core, observations included; then two policies that do not learn."""

import time

import numpy as np
import pettingzoo

from rlrun.core.stats import summarize
from rlrun.teams.envs.config import PursuitEnv
from rlrun.teams.envs.pursuit import Pursuit

RNG = np.random.default_rng(0)


def speed_of_pettingzoo(steps: int = 1000) -> float:
    env = pettingzoo.make("parallel", "sisl/pursuit-v6")
    env.reset(seed=0)
    began = time.perf_counter()
    for actions in RNG.integers(5, size=(steps, 8)):
        if not env.agents:
            env.reset()
        env.step(dict(zip(env.agents, actions, strict=True)))
    return steps / (time.perf_counter() - began)


def speed_of_ours(copies: int = 256, episodes: int = 12) -> float:
    env, everyone = Pursuit(PursuitEnv(), copies, 0, "benchmark"), np.arange(copies)
    actions, seconds = RNG.integers(5, size=(500, copies, 8)), []
    for episode in range(episodes + 1):
        began = time.perf_counter()
        env.begin(everyone, episode * copies + everyone)
        for action_en in actions:
            env.step(action_en)
        seconds.append(time.perf_counter() - began)
    # The first episode compiles.
    return episodes * copies * 500 / sum(seconds[1:])


def at_random(views: np.ndarray) -> np.ndarray:
    return RNG.integers(5, size=views.shape[:2])


def chase_the_nearest(views: np.ndarray) -> np.ndarray:
    """Step along the longer axis towards the nearest evader in view; wander if there is none."""
    side = round((views.shape[-1] // 3) ** 0.5)
    dy, dx = np.indices((side, side)).reshape(2, -1) - side // 2
    distances = np.where(views[..., 2::3] > 0, abs(dx) + abs(dy), np.inf)
    towards = np.where(abs(dx) >= abs(dy), np.where(dx < 0, 0, 1), np.where(dy > 0, 2, 3))
    towards[(dx == 0) & (dy == 0)] = 4
    return np.where(np.isfinite(distances).any(axis=-1), towards[distances.argmin(axis=-1)], at_random(views))


def score(policy, config: PursuitEnv, episodes: int = 200) -> str:
    env, returns = Pursuit(config, episodes, 0, "baseline"), np.zeros(episodes)
    env.begin(np.arange(episodes), np.arange(episodes))
    while env.alive_en.any():
        env.step(policy(env.observation_eno))
        returns += env.reward_en.mean(axis=1)
    return ", ".join(f"{name} {value:.2f}" for name, value in summarize({"return": returns, **env.tallies()}).items())


if __name__ == "__main__":
    ours, theirs = speed_of_ours(), speed_of_pettingzoo()
    print(f"{ours:,.0f} joint steps a second; PettingZoo {theirs:.0f}; {ours / theirs:,.0f} times")
    small = PursuitEnv(x_size=10, y_size=10, n_pursuers=2, n_evaders=5, obs_range=3, surround=False)
    for name, config in (("pursuit", PursuitEnv()), ("pursuit_small", small)):
        for policy in (at_random, chase_the_nearest):
            print(f"{name}, {policy.__name__}: {score(policy, config)}")
