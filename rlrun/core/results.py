"""Names in a run's results that trainers, sweeps and reports must agree on."""

COMPLETE = ("finished", "diverged")
"""The statuses of a run that has nothing left to do."""
SCORES = ("auc", "auc_stderr", "final", "final_stderr")
CURVES = "curves.npz"
CONFIG, SWEEP_PLAN = ".hydra/config.yaml", "sweep.json"
"""The files that make a folder a run, or a sweep."""
