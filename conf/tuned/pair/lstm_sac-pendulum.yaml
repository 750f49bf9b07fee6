# @package _global_
steps: 10_000
eval: {every: 500}
checkpoint: {every: 2500}
buffer: {batch_size: 16, window: 16, burn_in: 4}
agent:
  hidden: 32
  timescale: 1
  gamma: 0.96
  lmbda: 0.5
  tau: 0.05
  lr: 5e-3
  encoder_lr: 5e-3
  lr_decay_updates: 1500
  warmup_steps: 600
  noise_hold: 1
  update_every: 2
