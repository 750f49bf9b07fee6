# Pendulum, seeing the angle but not the velocity.
defaults: [/schema/env/gym@_here_, _self_]
id: Pendulum-v1
observe: [0, 1]
