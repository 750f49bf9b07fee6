# @package _global_
defaults: [lstm_sac-pendulum, _self_]
steps: 15_000
agent: {lmbda: 0.3, entropy_per_dimension: -0.5, actor_every: 1}
