agent:
  kind: rnn_sac
  features: auto
  features_kwargs: {}
  features_lr: null
  layers:
  - 8
  layer_norm: true
  actor_layer_norm: true
  unit_weights: true
  atoms: null
  lower_twin: null
  dueling: true
  imitate: true
  center_entropy: true
  gamma: 0.99
  tau: 0.01
  lr: 0.001
  lr_decay_updates: 30000
  max_grad_norm: 1.0
  temperature: 0.1
  learn_temperature: true
  min_temperature: null
  temperature_lr: 0.003
  entropy_per_dimension: -0.5
  entropy_fraction: 0.3
  warmup_steps: 20
  noise_hold: null
  update_every: 4
  updates: 1
  actor_every: 3
  normalize_observations: true
  normalize_rewards: true
  cell: rnn
  cell_kwargs: {}
  hidden: 4
  timescale: 1
  shared_encoder: false
  prediction_weight: 0.0
  encoder_lr: 0.001
  lmbda: null
  reward_input: false
  activity_penalty: 0.0
  weight_penalty: 0.0
  jacobian_penalty: 0.0
env:
  kind: gym
  metrics: []
  id: toy_envs:Slow-v0
  kwargs:
    brake: brake
  wrappers: []
  isolate: false
  action_mask: false
  observed_mask: true
  observe: null
  copies: 1
buffer:
  kind: rnn_replay
  capacity: 60
  batch_size: 4
  window: null
  burn_in: 0
seed: 0
steps: 200
runs: null
eval:
  mode: episodes
  every: 50
  episodes: 2
  deterministic: true
  seed: null
  pace: 2.0
  metric: null
  maximize: null
  env: {}
stop:
  target: null
  seconds: null
checkpoint:
  every: 50
  keep: 1
log_every: 0
device: auto
threads: 2
objective: auto
init_from: null
import_path:
- /tmp/study
env_set: {}
