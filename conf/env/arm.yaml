# Reach with a two-link arm of six muscles, after a delay. rlrun.envs.arm.ArmOptions has the keys of env.kwargs.
defaults: [/schema/env/gym@_here_, _self_]
id: rlrun.envs.arm:Arm
batched: true
metrics: [distance, drift]
record: [condition, phase, go, since_go, hand]
