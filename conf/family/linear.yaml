# @package _global_
# A budget in episodes, or else all of a log or a trajectory, or else 20,000.
steps: ${rlrun.steps_of:${${rlrun.if_log:${env.kind},env,env.trajectory}},20000,${episodes}}
runs: ${rlrun.if_log:${env.kind},1,50}
eval:
  every: ${rlrun.eval_every:${steps},${rlrun.if_log:${env.kind},null,200},${episodes}}
# Steps are so cheap that saving at a fixed short interval would take a large share of a long run.
checkpoint:
  every: ${rlrun.fifth_of:${steps},10000,1000000}
log_every: 0
