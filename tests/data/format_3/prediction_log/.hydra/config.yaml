agent:
  kind: td
  rmspbe: false
  bins: 7
  keep_runs: false
  keep_weights: false
  optimizer: sgd
  adam_beta1: 0.99
  adam_beta2: 0.999
  epsilon: 1.0e-08
  alpha_decay_steps: 0
  alpha: 0.01
  lmbda: 0.0
env:
  kind: stream
  path: /tmp/study/log.csv
  inputs:
  - a
  - b
  questions:
  - cumulant: a
    discount: 0.5
  holdout: 0.2
  features: tiles
  tilings: 8
  tiles: 4
  together: null
  ranges: {}
  episode: null
  behavior: null
  target: null
  decimal: null
  uneven_rows: false
buffer:
  kind: none
label: null
tracker: null
seed: 0
steps: 200
episodes: null
runs: 1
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
