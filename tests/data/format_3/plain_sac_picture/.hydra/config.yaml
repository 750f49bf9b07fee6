agent:
  kind: sac
  features: auto
  features_kwargs:
    channels: 2
    size: 4
  features_lr: null
  layers:
  - 8
  normalize_observations: true
  normalize_rewards: true
  algorithm: null
  terms: {}
  gamma: null
  optimizer: muon
  lr: 0.002
  lr_decay_updates: 10000
  max_grad_norm: 1.0
  average: 0.05
  warmup_steps: 20
  noise_hold: null
  update_every: 4
  updates: 1
  horizon_doubling: null
  layer_norm: true
  actor_layer_norm: true
  unit_weights: true
  atoms: null
  lower_twin: null
  dueling: true
  imitate: true
  center_entropy: true
  tau: null
  temperature: 0.1
  learn_temperature: true
  min_temperature: null
  temperature_lr: 0.003
  entropy_per_dimension: -0.5
  entropy_fraction: 0.3
  actor_every: 2
  n_step: 3
env:
  kind: gym
  metrics: []
  missing_metrics: null
  curriculum: []
  id: toy_envs:Beacon-v0
  kwargs:
    channels: 1
  wrappers: []
  isolate: false
  action_mask: null
  observed_mask: true
  observe: null
  copies: null
  batched: null
  record: []
buffer:
  kind: transition_replay
  capacity: 60
  batch_size: 256
  recency: null
  priority: 0.0
  correction: 0.5
  hindsight: null
label: null
tracker: null
seed: 0
steps: 200
episodes: null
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
  opponents: null
  lesion: []
  push: null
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
from_variables: []
