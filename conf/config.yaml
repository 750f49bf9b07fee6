# Later entries win, and the command line wins over all. The schemas in rlrun/config explain every
# key; `rlrun --cfg job` shows their values.
defaults:
  - schema/run@_here_
  - _self_
  - family: sac
  - agent: lstm_sac
  - env: pendulum
  - buffer: lstm_replay
  - optional tuned/env: ${env}
  - optional tuned/pair: ${agent}-${env}
  - experiment: null
  - override hydra/sweeper: fusing
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}_sweep
    subdir: .
  # rlrun writes .hydra/ itself, once it knows that the folder is its own.
  output_subdir: null
