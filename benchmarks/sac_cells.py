"""Each cell on Pendulum without its velocity, the manual's example among them: final scores on fresh episodes."""

from common import fresh_scores, in_parallel, summary, train

CELLS = {
    "ctrnn": "agent.cell=ctrnn",
    "lru": "agent.cell=lru",
    "min_gru": "--config-dir docs/examples agent.cell=min_gru:MinGru agent.cell_kwargs.width=32",
}


def learn(name: str, seed: int) -> None:
    folder, _ = train(f"cell-{name}-{seed}", f"agent=lstm_sac env=pendulum_novel {CELLS[name]} seed={seed}")
    score, seconds = fresh_scores(folder)["return"], summary(folder)["seconds"]
    print(f"{name}, seed {seed}: {score:.0f} after {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    in_parallel(learn, [(name, seed) for name in CELLS for seed in (1, 2, 3)], 2)
