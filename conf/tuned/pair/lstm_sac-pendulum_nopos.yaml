# @package _global_
# Whole episodes: within a window, velocities alone cannot tell a balanced pendulum from a hanging one.
defaults: [light_sac, _self_]
steps: 50_000
eval: {every: 1000}
buffer: {batch_size: 3, window: null, burn_in: 16}
agent:
  hidden: 32
  shared_encoder: false
  prediction_weight: 0
  timescale: 1
  gamma: 0.95
  lmbda: 0
  lr: 4e-3
  encoder_lr: 6e-3
  entropy_per_dimension: -0.3
  update_every: 4
