# CartPole, seeing the positions but not the velocities.
defaults: [/schema/env/gym@_here_, _self_]
id: CartPole-v1
observe: [0, 2]
