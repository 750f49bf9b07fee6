# @package _global_
steps: ${rlrun.steps_of:${env.trajectory},50000}
eval: {every: 500}
