# Your own tables: set env.path.
defaults: [/schema/env/mdp@_here_]
