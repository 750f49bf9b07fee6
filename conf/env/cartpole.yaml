# Balance a pole on a cart.
defaults: [/schema/env/gym@_here_, _self_]
id: CartPole-v1
