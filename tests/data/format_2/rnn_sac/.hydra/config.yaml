agent:
  kind: rnn_sac
  features: auto
  features_kwargs: {}
  features_lr: null
  layers:
  - 8
  layer_norm: true
  actor_layer_norm: false
  unit_weights: false
  atoms: 1
  lower_twin: true
  dueling: true
  imitate: true
  center_entropy: false
  gamma: 0.95
  tau: 0.05
  lr: 0.003
  lr_decay_updates: 3000
  max_grad_norm: 1.0
  temperature: 0.1
  learn_temperature: true
  min_temperature: null
  temperature_lr: 0.003
  entropy_per_dimension: -1.0
  entropy_fraction: 0.3
  warmup_steps: 20
  noise_hold: 1
  update_every: 4
  updates: 1
  actor_every: 1
  normalize_observations: true
  normalize_rewards: true
  cell: rnn
  cell_kwargs: {}
  hidden: 4
  timescale: 1
  shared_encoder: false
  prediction_weight: 0.0
  encoder_lr: 0.003
  lmbda: 0.0
  reward_input: false
  activity_penalty: 0.0
  weight_penalty: 0.0
  jacobian_penalty: 0.1
env:
  kind: gym
  metrics: []
  id: Pendulum-v1
  kwargs:
    max_episode_steps: 17
  wrappers: []
  isolate: false
  action_mask: false
  observed_mask: true
  observe: null
  copies: 1
buffer:
  kind: rnn_replay
  capacity: 60
  batch_size: 3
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
  every: 0
  keep: 1
log_every: 0
device: auto
threads: auto
objective: auto
init_from: null
import_path:
- /tmp/study
env_set: {}
