# @package _global_
steps: 1_000_000
eval: {every: 200_000}
buffer: {envs: 128, length: 32}
agent: {gamma: 0.97, lmbda: 0.9}
