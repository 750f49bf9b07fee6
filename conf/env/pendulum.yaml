# Swing a pendulum up and hold it.
defaults: [/schema/env/gym@_here_, _self_]
id: Pendulum-v1
