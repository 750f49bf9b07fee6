# Any PettingZoo parallel env: set env.id.
defaults: [/schema/env/pettingzoo@_here_]
