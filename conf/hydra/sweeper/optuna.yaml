# A search by Optuna. The keys are those of Hydra's Optuna plugin, which is not needed.
defaults:
  - sampler: tpe
  - _self_

n_trials: 20
# Trials that run at once.
n_jobs: 2
# Axes, as on the command line, which overrides them.
params: {}
# A database for the trials, such as sqlite:///trials.db, and the study's name there; by default the sweep's folder.
storage: null
study_name: null
# Follows from the metric.
direction: null
# Stop once more than this share of the trials that ran at once have failed.
max_failure_rate: 1.0
# Axes by type, low, high, log, step and choices.
search_space: null
# A function of the config and a trial, which suggests further keys.
custom_search_space: null
