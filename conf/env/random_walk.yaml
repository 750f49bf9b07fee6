# A five-state random walk.
defaults: [/schema/env/random_walk@_here_]
