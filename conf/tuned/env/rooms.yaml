# @package _global_
steps: ${rlrun.steps_of:${env.trajectory},50000,${episodes}}
eval:
  every: ${rlrun.eval_every:${steps},500,${episodes}}
