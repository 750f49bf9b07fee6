# @package _global_
episodes: 500
steps: ${episodes}
runs: ${rlrun.if_python:${env.kind},1,10}
eval:
  every: ${rlrun.tenth_of:${episodes}}
  episodes: 10
checkpoint:
  every: ${rlrun.fifth_of:${episodes},100,100000}
log_every: 0
