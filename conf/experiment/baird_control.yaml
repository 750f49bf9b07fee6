# @package _global_
# Q-learning's weights diverge on Baird's counterexample, and Greedy-GQ's do not (Maei et al. 2010).
defaults:
  - override /agent: q_learning
  - override /env: baird
  - _self_

# With ε = 1, the task's behaviour policy chooses every action.
agent: {epsilon: 1, alpha: 0.02, keep_weights: true}
episodes: 200

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent: q_learning,greedy_gq
