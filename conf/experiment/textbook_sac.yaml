# @package _global_
# Soft actor-critic as Haarnoja et al. (2018, arXiv 1812.05905, table 1) give it, for a baseline. Add env.id.
defaults:
  - override /agent: sac
  - override /env: gym
  - _self_

steps: 1_000_000
buffer: {capacity: 1_000_000, batch_size: 256, recency: 1}
agent:
  layers: [256, 256]
  layer_norm: false
  actor_layer_norm: false
  unit_weights: false
  atoms: 1
  n_step: 1
  dueling: false
  imitate: false
  center_entropy: false
  gamma: 0.99
  horizon_doubling: 0
  tau: 0.005
  optimizer: adam
  average: 0
  lr: 3e-4
  lr_decay_updates: 0
  max_grad_norm: null
  temperature: 1
  min_temperature: 0
  temperature_lr: 3e-4
  entropy_per_dimension: -1
  warmup_steps: 1000
  noise_hold: 1
  update_every: 1
  actor_every: 1
  normalize_observations: false
  normalize_rewards: false
