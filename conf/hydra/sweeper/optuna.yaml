# A search by Optuna.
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
# A function of the config and a trial, which suggests further keys.
custom_search_space: null
# Poor settings stop early: true, or the shares of the budget at which they are judged, such as [0.25, 0.5].
halving: false
# Each agent's best setting on each task is run again on this many fresh seeds.
confirm: 0
