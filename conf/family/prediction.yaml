# @package _global_
steps: ${rlrun.steps_of:${env.trajectory},20000}
runs: 50
eval: {every: 200}
checkpoint: {every: 10_000}
log_every: 0
