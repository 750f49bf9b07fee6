agent:
  kind: td
  rmspbe: false
  bins: 7
  alpha: 0.07436704297351776
  lmbda: 0.0
env:
  kind: collision
  trajectory: null
  strict_files: true
buffer:
  kind: none
seed: 0
steps: 200
runs: 2
eval:
  mode: episodes
  every: 200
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
  keep: 1
log_every: 0
device: auto
threads: 2
objective: auto
init_from: null
import_path:
- /tmp/study
env_set: {}
