# Any PettingZoo parallel env with discrete actions: set env.id.
defaults: [/schema/env/pettingzoo@_here_]
