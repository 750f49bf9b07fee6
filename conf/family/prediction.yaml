# @package _global_
steps: ${rlrun.steps_of:${env.trajectory},20000}
runs: 50
eval: {every: 200}
# Steps are so cheap that saving at a fixed short interval would take a large share of a long run.
checkpoint:
  every: ${rlrun.fifth_of:${steps},10000,1000000}
log_every: 0
