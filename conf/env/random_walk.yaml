# A random walk, of five states unless you set env.states.
defaults: [/schema/env/random_walk@_here_]
