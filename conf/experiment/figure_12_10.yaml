# @package _global_
# Sarsa(λ) with replacing traces on Mountain Car: the left panel of Sutton and Barto's (2018) figure 12.10.
# The book draws steps, which are the return without its sign.
defaults:
  - override /agent: sarsa
  - override /env: mountain_car
  - _self_

agent: {epsilon: 0, trace: replacing}
episodes: 50
runs: 100
eval: {mode: "off"}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent.lmbda: 0,0.68,0.84,0.92,0.96,0.98,0.99
      agent.alpha: 0.4,0.6,0.8,1,1.2,1.4,1.6,1.8
