"""Four SAC seeds on all cores against one core, and a sweep's cost per point beside stock Hydra's."""

import os
import sys

from common import OUTPUTS, measure, sweep, train

STOCK_APP = """
import hydra
hydra.main(version_base="1.3", config_path=None)(lambda config: None)()
"""
ALPHAS, LAMBDAS = ",".join(str(2.0**-i) for i in range(19)), ",".join(str(i / 11) for i in range(12))

if __name__ == "__main__":
    sac = "agent=lstm_sac env=pendulum"
    every_core = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(every_core)})
    alone = sum(train(f"alone-{seed}", f"{sac} seed={seed}")[1].seconds for seed in range(4))
    os.sched_setaffinity(0, every_core)
    together = sweep("together", f"{sac} seed=0,1,2,3")[1].seconds
    print(f"4 seeds: {alone:.0f} s one after another, {together:.0f} s as a sweep; {alone / together:.2f} times")

    (OUTPUTS / "stock.py").write_text(STOCK_APP)
    stock = measure([sys.executable, "stock.py", "-m", f"+alpha={ALPHAS}", f"+lmbda={LAMBDAS}"], cwd=OUTPUTS)
    print(f"stock Hydra, 228 empty jobs: {1000 * stock.seconds / 228:.0f} ms a point")
    fused = sweep("fused", f"agent=td alpha={ALPHAS} lmbda={LAMBDAS}")[1]
    print(f"rlrun, 228 fused points of 50 runs x 20,000 steps: {1000 * fused.seconds / 228:.0f} ms a point")
    apart = sweep("apart", "agent=td steps=1 runs=1 eval.mode=off seed=range(60)")[1]
    print(f"rlrun, 60 one-step runs, a process each: {1000 * apart.seconds / 60:.0f} ms a point")
