# @package _global_
# TD(λ) on the 19-state random walk: the left panel of Sutton and Barto's (2018) figure 12.6.
defaults:
  - override /agent: td
  - override /env: random_walk
  - _self_

env: {states: 19, behavior: 0.5, target: 0.5, weighting: uniform}
episodes: 10
runs: 2000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent.lmbda: 0,0.4,0.8,0.9,0.95,0.975,0.99,1
      agent.alpha: 0.002,0.005,0.01,0.02,0.03,0.04,0.05,0.075,0.1,0.15,0.2,0.25,0.3,0.35,0.4,0.45,0.5,0.55,0.6,0.65,0.7,0.75,0.8,0.85,0.9,0.95,1
