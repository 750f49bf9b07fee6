agent:
  kind: pursuit
  groups: auto
  control: shared
  critic: central
  algorithm: ppo
  features: auto
  features_kwargs: {}
  layers:
  - 4
  activation: relu
  cell: gru
  hidden: 4
  initial_std: 0.5
  baseline_layers: null
  baseline_activation: null
  baseline_cell: same
  baseline_lr: null
  agent_id: null
  normalize_observations: null
  gamma: 0.99
  lmbda: 0.9
  team_reward: 0.5
  lr: 0.001
  entropy: 0.01
  anneal_steps: 200
  final_lr_share: 0.02
  epochs: 4
  minibatches: 1
  clip: 0.2
  value_weight: 0.5
  max_grad_norm: 0.5
  max_kl: 0.01
  cg_iterations: 10
  cg_damping: 0.1
  curvature_share: 0.25
  backtracks: 10
  shards: 1
env:
  kind: pettingzoo
  metrics: []
  id: toy_envs:Leavers
  kwargs: {}
  wrappers: []
  isolate: false
  action_mask: false
  observed_mask: true
buffer:
  kind: rollout
  envs: 3
  length: 7
  window: null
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
