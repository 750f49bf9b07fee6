# @package _global_
# An Optuna search for GTD's three parameters on Collision.
defaults:
  - override /agent: gtd
  - override /env: collision
  - override /hydra/sweeper: optuna
  - _self_

hydra:
  mode: MULTIRUN
  sweeper:
    n_trials: 20
    params:
      agent.alpha: tag(log, interval(1e-4, 1))
      agent.eta: tag(log, interval(0.01, 100))
      agent.lmbda: interval(0, 1)
