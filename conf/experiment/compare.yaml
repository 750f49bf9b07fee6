# @package _global_
# Tunes every agent that fits an env with an equal budget, confirms the winners on fresh seeds, and writes the report.
defaults:
  - override /hydra/sweeper: compare
  - _self_

hydra:
  mode: MULTIRUN
