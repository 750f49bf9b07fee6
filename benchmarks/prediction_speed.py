"""The fused kernel beside a plain NumPy loop, on one core; then a warm sweep, and memory against steps."""

import time

import numpy as np
from common import sweep

from rlrun.linear.tasks.task import Task
from rlrun.linear.tasks.walks import Walks
from rlrun.linear.trainer import PredictionTrainer
from rlrun.registry import parse_run

LAMBDAS = (0, 0.1, 0.2, 0.3, 0.5, 0.75, 0.875, 0.9, 0.9375, 0.96875, 0.984375, 1)


def numpy_gtd(task: Task, steps: int, alpha: float = 2**-7, lmbda: float = 0.5, eta: float = 1.0) -> float:
    """Steps a second, with one update and one error in each, for all questions at once."""
    path = np.concatenate([piece[0, 1:] for piece in Walks(task, None, seed=0, runs=1).pieces(0, steps)])
    features = task.draw_features(np.random.default_rng(0)) if task.draw_features else task.features_sf.toarray()
    outcomes = task.outcomes
    w, v, z = np.zeros((3, len(task.target_ksa), features.shape[1]))
    gamma, errors = np.zeros((len(w), 1)), np.zeros(steps)
    moves = zip(path.tolist(), *(column[path].tolist() for column in outcomes[:3]), strict=True)
    began = time.perf_counter()
    for step, (taken, s, a, s_next) in enumerate(moves):
        errors[step] = np.sqrt((task.weighting_ks * (w @ features.T - task.values_ks) ** 2).sum(axis=1)).mean()
        x, x_next, rate = features[s], features[s_next], alpha * task.active_ks[:, s, None]
        gamma_next = outcomes.discount_xk[taken, :, None]
        delta = outcomes.rewards_xk[taken, :, None] + gamma_next * (w @ x_next)[:, None] - (w @ x)[:, None]
        z = task.target_ksa[:, s, a, None] / task.behavior_sa[s, a] * (gamma * lmbda * z + x)
        w += rate * (delta * z - (z * v).sum(axis=1, keepdims=True) * gamma_next * (1 - lmbda) * x_next)
        v += rate * eta * (delta * z - (v @ x)[:, None] * x)
        gamma = gamma_next
    return steps / (time.perf_counter() - began)


def compare(env: str, steps: int) -> None:
    grid = np.meshgrid(2.0 ** -np.arange(19), LAMBDAS, 2.0 ** np.arange(-6, 9, 2))
    settings = {
        f"agent.{name}": axis.ravel().tolist() for name, axis in zip(("alpha", "lmbda", "eta"), grid, strict=True)
    }
    groups = {"agent": {"kind": "gtd"}, "env": {"kind": env}, "buffer": {"kind": "none"}}
    trainer = PredictionTrainer(parse_run({**groups, "steps": 20_000, "runs": 50, "threads": 1}), settings)
    trainer.advance(200)
    began = time.perf_counter()
    trainer.advance(200 + steps)
    fused = steps * 50 * grid[0].size / (time.perf_counter() - began)
    plain = numpy_gtd(trainer.source.task, 40_000)
    print(f"{env}: {fused / 1e6:.0f} million learner-steps a second; NumPy {plain:,.0f}; {fused / plain:,.0f} times")


if __name__ == "__main__":
    compare("collision", 6000)
    compare("rooms", 4000)
    grid = f"agent=gtd env=collision alpha=2^-18..2^0 lmbda={','.join(map(str, LAMBDAS))}"
    for name, steps in (("first", 20_000), ("warm", 20_000), ("long", 200_000)):
        _, run = sweep(f"grid-{name}", f"{grid} steps={steps}")
        print(f"19 x 12 sweep, {name}, {steps:,} steps: {run.seconds:.1f} s, {run.gigabytes:.2f} GB")
