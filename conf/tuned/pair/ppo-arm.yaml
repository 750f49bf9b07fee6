# @package _global_
steps: 1_500_000
eval: {every: 100_000, episodes: 32}
checkpoint: {every: 500_000}
env: {copies: 128}
buffer: {length: 60, window: 60}
agent: {cell: ctrnn, bypass: false, gamma: 0.95, lmbda: 0.8}
