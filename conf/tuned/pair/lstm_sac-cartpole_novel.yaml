# @package _global_
buffer: {batch_size: 16, window: 16, burn_in: 4}
agent: {hidden: 32, timescale: 1, gamma: 0.99, lmbda: 0.8, entropy_fraction: 0.6, update_every: 4}
