# @package _global_
# What the Pendulum pairs share. A task this small is learned soonest by small networks and plain targets.
agent:
  layers: [64, 64]
  actor_layer_norm: false
  unit_weights: false
  atoms: 1
  center_entropy: false
  actor_every: 1
  update_every: 2
  optimizer: adam
  average: 0
  lr: 3e-3
  lr_decay_updates: 3000
  entropy_per_dimension: -1
  tau: 0.05
  warmup_steps: 600
  noise_hold: 1
  horizon_doubling: 0
buffer: {recency: 1}
