agent:
  kind: true_online_td
  rmspbe: false
  bins: 7
  keep_runs: false
  keep_weights: false
  optimizer: sgd
  adam_beta1: 0.99
  adam_beta2: 0.999
  epsilon: 1.0e-08
  alpha_decay_steps: 0
  alpha: 0.0078125
  lmbda: 0.0
env:
  kind: random_walk
  trajectory: null
  weighting: behavior
  states: 5
  groups: null
  features: tabular
  jump: 1
  behavior: 0.5
  target: 0.6
buffer:
  kind: none
label: null
tracker: null
seed: 0
steps: 200
episodes: 200
runs: 3
eval:
  mode: episodes
  every: 50
  episodes: 10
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
  every: 10000
  keep: 3
log_every: 0
device: auto
threads: auto
objective: auto
init_from: null
import_path:
- /tmp/study
env_set: {}
from_variables: []
