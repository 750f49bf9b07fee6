# Any Gymnasium env with an entry for each agent in its spaces and its reward: set env.id.
defaults: [/schema/env/gym_team@_here_]
