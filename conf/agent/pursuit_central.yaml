# The set-up of Gupta, Egorov and Kochenderfer (2017): one network for the team, and TRPO.
defaults: [/schema/agent/team@_here_, _self_]
control: central
algorithm: trpo
layers: [256, 128, 64]
activation: tanh
max_kl: 0.01
entropy: 0.0
lr: 1e-3
# The compiled env's observations are small counts; another's may have any scale.
normalize_observations: ${rlrun.if_compiled:${env.kind},false,null}
