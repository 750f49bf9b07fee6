# @package _global_
steps: 100_000
eval: {every: 5000, episodes: 10}
checkpoint: {every: 10_000}
