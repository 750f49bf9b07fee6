# Any PettingZoo env, parallel or turn-based: set env.id.
defaults: [/schema/env/pettingzoo@_here_]
