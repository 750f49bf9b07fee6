# PPO with one network that every agent uses.
defaults: [/schema/agent/pursuit@_here_, _self_]
control: shared
algorithm: ppo
anneal_steps: ${steps}
