# @package _global_
# Off-policy TD's weights diverge on Baird's counterexample: the left panel of Sutton and Barto's (2018) figure 11.2.
defaults:
  - override /agent: td
  - override /env: baird
  - _self_

agent: {alpha: 0.01, keep_weights: true, bins: 1000}
steps: 1000
runs: 1
eval: {every: 10}
