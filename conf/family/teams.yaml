# @package _global_
steps: 2_000_000
eval:
  # An env in Python takes minutes over the steps that the compiled one takes seconds over.
  every: ${rlrun.if_compiled:${env.kind},500000,200000}
  episodes: 32
  # A team that takes its likeliest actions tends to lock itself in place.
  deterministic: false
  pace: 0.01
checkpoint:
  every: ${rlrun.if_compiled:${env.kind},1000000,100000}
log_every: 20_000
