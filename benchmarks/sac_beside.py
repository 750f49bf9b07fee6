"""SAC's scores and speed beside those of the rlrun that is installed for another interpreter, such as a release.

Each seed runs under both at once, so that they meet the same machine.
"""

import statistics
import sys

from common import OUTPUTS, RLRUN, in_parallel, measure, summary

SETUPS = {
    "sac, Pendulum, tuned": "agent=sac env=pendulum steps=4000",
    "lstm_sac, Pendulum without velocities, tuned": "agent=lstm_sac env=pendulum_novel steps=5000",
    "sac, Pendulum": "agent=sac env=pendulum tuned/pair=null steps=10000",
    "lstm_sac, Pendulum": "agent=lstm_sac env=pendulum tuned/pair=null steps=10000",
    "sac, CartPole": "agent=sac env=cartpole steps=10000",
}
SEEDS = range(1, 6)


def train(command: list[str], overrides: str, name: str) -> tuple[float, float]:
    evaluation = ["eval.every=1e9", "eval.episodes=30", "eval.seed=1000"]
    measure([*command, *overrides.split(), *evaluation, f"hydra.run.dir={OUTPUTS / name}"])
    result = summary(OUTPUTS / name)
    return result["final"], result["train_seconds"]


if __name__ == "__main__":
    sides = {"this": RLRUN, "other": [sys.argv[1], "-P", "-m", "rlrun"]}
    for number, (setup, overrides) in enumerate(SETUPS.items()):
        pairs = []
        for seed in SEEDS:
            jobs = [(command, f"{overrides} seed={seed}", f"{number}-{seed}-{side}") for side, command in sides.items()]
            pairs.append(in_parallel(train, jobs, 2))
        scores = [sorted(round(score) for score, _ in side) for side in zip(*pairs, strict=True)]
        ratio = statistics.median(this[1] / other[1] for this, other in pairs)
        print(f"{setup}: scores {scores[0]} against {scores[1]}; training takes {ratio:.2f} of the time", flush=True)
