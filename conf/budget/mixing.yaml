# Each step is learned from many times, so it takes fewer of them. Its policy is the greedy one.
steps: 1_000_000
eval: {every: 50_000, deterministic: true}
checkpoint: {every: 100_000}
