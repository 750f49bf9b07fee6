# Apart from config.yaml, whose own overrides no experiment could undo.
defaults:
  - override /hydra/sweeper: fusing
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}_sweep
    subdir: jobs/${hydra.job.num}
  # rlrun writes .hydra/ itself, once it knows that the folder is its own.
  output_subdir: null
