# @package _global_
steps: 10_000
eval: {every: 1000}
buffer: {batch_size: 3}
agent: {hidden: 32, gamma: 0.95, lmbda: 0, noise_hold: 1, tau: 0.05, update_every: 4}
