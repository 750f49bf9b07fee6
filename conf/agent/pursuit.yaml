# PPO with one network that every agent uses.
defaults: [/schema/agent/team@_here_, _self_]
control: shared
algorithm: ppo
anneal_steps: null
# The compiled env's observations are small counts; another's may have any scale.
normalize_observations: ${rlrun.if_compiled:${env.kind},false,null}
