# Later entries win, and the command line wins over all. The schemas in rlrun/config explain every
# key; `rlrun --cfg job` shows their values.
defaults:
  - schema/run@_here_
  - hydra_setup
  - _self_
  - family: solo
  - agent: lstm_sac
  - env: pendulum
  - buffer: lstm_replay
  - optional tuned/env: ${env}
  - optional tuned/pair: ${agent}-${env}
  - experiment: null
