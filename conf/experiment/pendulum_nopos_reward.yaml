# @package _global_
# pendulum_nopos with the reward as an input. The reward leaks the angle, so short windows do.
defaults:
  - override /agent: lstm_sac
  - override /env: pendulum_nopos
  - _self_

steps: 10_000
eval: {every: 500}
buffer: {batch_size: 16, window: 16, burn_in: 4}
agent:
  reward_input: true
  gamma: 0.96
  lmbda: 0.3
  lr: 5e-3
  encoder_lr: 5e-3
  entropy_per_dimension: -0.5
  lr_decay_updates: 1500
  update_every: 2
