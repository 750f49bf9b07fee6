"""Why windows decay on pendulum_nopos. All arms learn from the same windows, and differ in what comes before each."""

import statistics

from common import in_parallel, read_rows, train

BASE = "env=pendulum_nopos steps=30000 eval.episodes=30 eval.seed=1000 buffer.window=50 buffer.batch_size=8"
ARMS = {"16 steps of history": "buffer.burn_in=16", "the whole history": "buffer.burn_in=200"}


def learn(arm: str, seed: int) -> None:
    folder, _ = train(f"decay-{arm.replace(' ', '_')}-{seed}", f"{BASE} {ARMS[arm]} seed={seed}")
    scores = [float(row["return_mean"]) for row in read_rows(folder / "metrics.csv")[1:]]
    means = [round(statistics.mean(scores[start : start + 5])) for start in range(0, len(scores), 5)]
    print(f"{arm}, seed {seed}: best {max(scores):.0f}; mean over each 5,000 steps {means}", flush=True)


if __name__ == "__main__":
    in_parallel(learn, [(arm, seed) for seed in (1, 2, 3) for arm in ARMS], 2)
