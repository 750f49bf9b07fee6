agent:
  kind: gtd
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
  eta: 1.0
env:
  kind: collision
  trajectory: null
  weighting: behavior
buffer:
  kind: none
label: null
tracker: null
seed: 0
steps: 4000000
episodes: null
runs: 2
eval:
  mode: 'off'
  every: 200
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
  every: 100000
  keep: 1
log_every: 0
device: auto
threads: 2
objective: auto
init_from: null
import_path:
- /tmp/study
env_set: {}
from_variables: []
