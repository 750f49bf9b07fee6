# @package _global_
defaults: [light_sac, _self_]
steps: 10_000
eval: {every: 500}
checkpoint: {every: 2500}
buffer: {batch_size: 16, window: 16, burn_in: 4}
agent:
  hidden: 32
  shared_encoder: false
  prediction_weight: 0
  timescale: 1
  gamma: 0.96
  lmbda: 0.5
  lr: 5e-3
  encoder_lr: 5e-3
  lr_decay_updates: 1500
  actor_every: 2
