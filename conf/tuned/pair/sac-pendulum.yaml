# @package _global_
defaults: [light_sac, _self_]
steps: 10_000
eval: {every: 500}
agent: {gamma: 0.96, n_step: 1, lr: 5e-3, actor_every: 2}
