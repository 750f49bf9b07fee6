agent:
  kind: pursuit
  control: shared
  algorithm: ppo
  layers:
  - 4
  activation: relu
  baseline_layers: null
  agent_id: true
  normalize_observations: true
  gamma: 0.97
  lmbda: 0.9
  team_reward: 0.5
  lr: 0.002
  entropy: 0.005
  anneal_steps: 200
  final_lr_share: 0.02
  epochs: 1
  minibatches: 2
  clip: 0.2
  value_weight: 0.5
  max_grad_norm: 0.5
  max_kl: 0.01
  cg_iterations: 10
  cg_damping: 0.1
  curvature_share: 0.25
  backtracks: 10
  shards: 2
env:
  kind: pursuit
  metrics: []
  x_size: 10
  y_size: 10
  center_box_size: null
  map: null
  n_pursuers: 2
  n_evaders: 5
  obs_range: 3
  max_cycles: 12
  surround: false
  n_catch: 2
  freeze_evaders: false
  constraint_window: 1.0
  tag_reward: 0.01
  catch_reward: 5.0
  company_reward: 0.0
  urgency_reward: -0.1
  shared_reward: true
  curriculum: []
buffer:
  kind: rollout
  envs: 3
  length: 7
seed: 0
steps: 200
runs: null
eval:
  mode: episodes
  every: 50
  episodes: 2
  deterministic: false
  seed: null
  pace: 0.01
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
