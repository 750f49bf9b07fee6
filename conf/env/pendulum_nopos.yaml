# Pendulum, seeing the velocity but not the angle.
defaults: [/schema/env/gym@_here_, _self_]
id: Pendulum-v1
observe: [2]
