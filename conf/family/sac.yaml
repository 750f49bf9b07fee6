# @package _global_
steps: 50_000
eval: {every: 2500, episodes: 10}
checkpoint: {every: 10_000}
