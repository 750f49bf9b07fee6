# @package _global_
# Whole episodes: within a window, velocities alone cannot tell a balanced pendulum from a hanging one.
eval: {every: 1000}
buffer: {batch_size: 3, window: null}
agent:
  hidden: 32
  timescale: 1
  gamma: 0.95
  lmbda: 0
  tau: 0.05
  lr: 4e-3
  encoder_lr: 6e-3
  entropy_per_dimension: -0.3
  warmup_steps: 600
  noise_hold: 1
  update_every: 4
