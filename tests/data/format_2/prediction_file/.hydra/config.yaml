agent:
  kind: gtd
  rmspbe: false
  bins: 7
  alpha: 0.0078125
  lmbda: 0.0
  eta: 1.0
env:
  kind: mdp
  trajectory: null
  strict_files: true
  path: /tmp/study/chain.yaml
buffer:
  kind: none
seed: 0
steps: 200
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
