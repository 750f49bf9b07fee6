# @package _global_
# True online Sarsa(λ) beside Sarsa(λ)'s three traces, on Mountain Car: Sutton and Barto's (2018) figure 12.11.
defaults:
  - override /env: mountain_car
  - _self_

agent: {epsilon: 0, lmbda: 0.9}
episodes: 20
runs: 100
eval: {mode: "off"}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent: true_online_sarsa,sarsa
      agent.trace: accumulating,replacing,clearing
      agent.alpha: 0.2,0.4,0.6,0.8,1,1.2,1.4,1.6,1.8,2
    only:
      agent.trace: [sarsa]
