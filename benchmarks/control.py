"""Linear control: its returns beside an independent simulation's, and its speed beside plain loops.

usage: control.py [returns] [speed] [figure]
"""

import sys
import time
from contextlib import closing

import numba
import numpy as np
from common import sweep

from rlrun.compose.composer import Composer
from rlrun.compose.library import Sources
from rlrun.compose.overrides import read_assignments
from rlrun.registry import family_of

CLIFF = "env=cliff episodes=100 runs=2000"
CAR = "agent=sarsa env=mountain_car agent.epsilon=0 episodes=50 runs=100"
TRACED = f"{CAR} agent.trace=replacing alpha=1 lmbda=0.92"
EXPECTED = {
    f"{CLIFF} agent=sarsa alpha=0.5": -71.4,
    f"{CLIFF} agent=expected_sarsa alpha=0.5": -56.2,
    f"{CLIFF} agent=q_learning alpha=0.5": -80.7,
    f"{CLIFF} agent=sarsa alpha=1": -72.0,
    f"{CLIFF} agent=expected_sarsa alpha=1": -44.1,
    f"{CLIFF} agent=q_learning alpha=1": -74.5,
    f"{CAR} alpha=0.5": -277,
    TRACED: -181,
}
TILINGS = TILES = 8


def ours(line: str) -> tuple[float, float]:
    """The mean return, and the seconds that learning took."""
    config = Composer(Sources()).point(read_assignments([*line.split(), "threads=1"])).config()
    with closing(family_of(config).trainer(config, None)) as trainer:
        # This compiles.
        trainer.evaluate()
        began = time.process_time()
        trainer.advance(config.steps)
        return trainer.scores_so_far()["auc"][0], time.process_time() - began


def dense_run(episodes: int, alpha: float, lmbda: float, seed: int) -> int:
    """Sarsa(λ) with replacing traces, as most scripts have it, in NumPy. Gives the steps."""
    rng, tiling = np.random.default_rng(seed), np.arange(TILINGS)
    w, steps = np.zeros((3, TILINGS * (TILES + 1) ** 2)), 0

    def tiles_and_action(position: float, speed: float) -> tuple[np.ndarray, int]:
        across = (int((position + 1.2) / 1.8 * TILES * TILINGS) + tiling) // TILINGS
        up = (int((speed + 0.07) / 0.14 * TILES * TILINGS) + 3 * tiling % TILINGS) // TILINGS
        tiles = (tiling * (TILES + 1) + across) * (TILES + 1) + up
        return tiles, (w[:, tiles].sum(axis=1) + 1e-9 * rng.random(3)).argmax()

    for _ in range(episodes):
        z, position, speed = np.zeros_like(w), rng.uniform(-0.6, -0.4), 0.0
        tiles, action = tiles_and_action(position, speed)
        while position < 0.5:
            speed = min(max(speed + 0.001 * (action - 1) - 0.0025 * np.cos(3 * position), -0.07), 0.07)
            position = max(position + speed, -1.2)
            speed *= position > -1.2
            z[action, tiles] = 1
            delta = -1 - w[action, tiles].sum()
            tiles, action = tiles_and_action(position, speed)
            w += alpha / TILINGS * (delta + (position < 0.5) * w[action, tiles].sum()) * z
            z *= lmbda
            steps += 1
    return steps


@numba.njit
def compiled_dense_runs(runs: int, episodes: int, alpha: float, lmbda: float) -> int:
    """The same as plain loops, with nothing allocated in a step."""
    each = TILINGS * (TILES + 1) ** 2
    tiles, last, steps = np.zeros(TILINGS, np.int64), np.zeros(TILINGS, np.int64), 0
    for _ in range(runs):
        w, z = np.zeros(3 * each), np.zeros(3 * each)
        for _ in range(episodes):
            z[:] = 0
            position, speed, is_first = np.random.uniform(-0.6, -0.4), 0.0, True  # noqa: NPY002
            while True:
                across = int((position + 1.2) / 1.8 * TILES * TILINGS)
                up = int((speed + 0.07) / 0.14 * TILES * TILINGS)
                for tiling in range(TILINGS):
                    row = tiling * (TILES + 1) + (across + tiling) // TILINGS
                    tiles[tiling] = row * (TILES + 1) + (up + 3 * tiling % TILINGS) // TILINGS
                best, action = -np.inf, 0
                for choice in range(3):
                    q = 1e-9 * np.random.random()  # noqa: NPY002
                    for tile in tiles:
                        q += w[choice * each + tile]
                    if q > best:
                        best, action = q, choice
                if not is_first:
                    delta = (position < 0.5) * best - 1
                    for feature in last:
                        delta -= w[feature]
                        z[feature] = 1
                    for feature in range(len(w)):
                        w[feature] += alpha / TILINGS * delta * z[feature]
                        z[feature] *= lmbda
                    steps += 1
                if position >= 0.5:
                    break
                for tiling in range(TILINGS):
                    last[tiling] = action * each + tiles[tiling]
                speed = min(max(speed + 0.001 * (action - 1) - 0.0025 * np.cos(3 * position), -0.07), 0.07)
                position, is_first = max(position + speed, -1.2), False
                speed *= position > -1.2
    return steps


def nanoseconds(function, *arguments) -> float:
    began = time.process_time()
    steps = function(*arguments)
    return 1e9 * (time.process_time() - began) / steps


def our_nanoseconds(line: str) -> float:
    mean, seconds = ours(line)
    return 1e9 * seconds / (-mean * 50 * 100)


def returns() -> None:
    for line, expected in EXPECTED.items():
        print(f"{line}: {ours(line)[0]:.1f}, expected {expected}", flush=True)


def speed() -> None:
    compiled_dense_runs(1, 1, 1.0, 0.92)
    pairs = [(our_nanoseconds(TRACED), nanoseconds(compiled_dense_runs, 100, 50, 1.0, 0.92)) for _ in range(5)]
    own, dense = np.median(pairs, axis=0)
    plain = nanoseconds(dense_run, 50, 1.0, 0.92, 0)
    print(f"ns a step: {own:.0f}; dense Numba {dense:.0f} ({own / dense:.2f}); NumPy {plain:.0f} ({plain / own:.0f}x)")
    for tiles in (8, 16, 32):
        times = [our_nanoseconds(f"{TRACED} agent.tiles={tiles} lmbda={lmbda}") for lmbda in (0, 0.92)]
        print(f"{tiles} × {tiles} tiles: {times[0]:.0f} ns at λ = 0, and {times[1]:.0f} at 0.92", flush=True)


def figure() -> None:
    for name in ("warming", "figure_12_10"):
        print(f"{name}: {sweep(name, 'experiment=figure_12_10' + ' runs=1' * (name == 'warming'))[1].seconds:.1f} s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["returns", "speed", "figure"]:
        {"returns": returns, "speed": speed, "figure": figure}[part]()
