# @package _global_
# Three learners on the cliff, by step size: Sutton and Barto's (2018) figure 6.3.
# These are its interim curves. For the asymptotic ones, add episodes=100000 runs=10.
defaults:
  - override /env: cliff
  - _self_

episodes: 100
runs: 500

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent: sarsa,expected_sarsa,q_learning
      agent.alpha: 0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1
