# @package _global_
defaults: [light_sac, _self_]
steps: 10_000
eval: {every: 1000}
buffer: {batch_size: 3}
agent: {hidden: 32, gamma: 0.95, lmbda: 0, encoder_lr: 3e-3, warmup_steps: 1000, update_every: 4}
