# @package _global_
steps: 2_000_000
# A team that takes its likeliest actions tends to lock itself in place.
eval: {every: 500_000, episodes: 32, deterministic: false, pace: 0.01}
checkpoint: {every: 1_000_000}
log_every: 20_000
