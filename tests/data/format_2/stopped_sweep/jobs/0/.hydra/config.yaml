agent:
  kind: rnn_sac
  features: auto
  features_kwargs: {}
  features_lr: null
  layers:
  - 8
  layer_norm: true
  gamma: 0.98
  tau: 0.02
  lr: 0.003
  lr_decay_updates: 3000
  max_grad_norm: 1.0
  temperature: 0.1
  learn_temperature: true
  min_temperature: 0.005
  temperature_lr: 0.003
  entropy_per_dimension: -1.0
  entropy_fraction: 0.3
  warmup_steps: 20
  noise_hold: 16
  update_every: 4
  updates: 1
  normalize_observations: true
  normalize_rewards: true
  cell: rnn
  cell_kwargs: {}
  hidden: 4
  timescale: 1
  encoder_lr: 0.003
  lmbda: 0.3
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
  observe: null
  action_mask: false
  observed_mask: true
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
