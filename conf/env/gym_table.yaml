# A Gymnasium env with a table P, such as FrozenLake: set env.id.
defaults: [/schema/env/gym_table@_here_]
