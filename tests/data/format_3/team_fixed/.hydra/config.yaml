agent:
  kind: team
  groups: auto
  sides: auto
  fixed:
    player_1: /tmp/study/team_ippo
  past_share: 0.25
  control: shared
  agent_id: null
  critic_state: true
  normalize_observations: null
  features: auto
  features_kwargs: {}
  layers:
  - 4
  activation: relu
  cell: null
  hidden: 64
  anneal_steps: null
  final_lr_share: 0.02
  max_grad_norm: 0.5
  shards: 1
  algorithm: ppo
  critic: local
  initial_std: 0.5
  baseline_layers: null
  baseline_activation: null
  baseline_cell: same
  baseline_lr: null
  gamma: null
  lmbda: null
  team_reward: 0.5
  lr: null
  entropy: null
  anneal_entropy: true
  epochs: null
  minibatches: 2
  clip: 0.2
  value_weight: 0.5
  max_kl: 0.01
  cg_iterations: 10
  cg_damping: 0.1
  curvature_share: 0.25
  backtracks: 10
env:
  kind: pettingzoo
  metrics: []
  missing_metrics: null
  curriculum: []
  id: team_envs:Nim
  kwargs: {}
  wrappers: []
  isolate: false
  action_mask: null
  observed_mask: true
buffer:
  kind: rollout
  envs: 3
  length: 7
  window: null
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
  deterministic: false
  seed: null
  pace: 0.01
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
