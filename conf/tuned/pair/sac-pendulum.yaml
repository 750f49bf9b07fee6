# @package _global_
steps: 10_000
eval: {every: 500}
agent: {gamma: 0.96, tau: 0.05, lr: 5e-3, warmup_steps: 600, noise_hold: 1}
