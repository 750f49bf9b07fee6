agent:
  kind: greedy_gq
  rule: gtd
  digest: null
  gamma: null
  epsilon: 0.1
  initial_value: 0.0
  trace: accumulating
  tilings: 8
  tiles: null
  ranges: null
  give_up_after: 100000
  keep_weights: false
  alpha: 0.25
  lmbda: 0.5
  eta: 0.1
env:
  kind: cliff
  max_episode_steps: null
buffer:
  kind: none
label: null
tracker: null
seed: 0
steps: 200
episodes: 200
runs: 2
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
