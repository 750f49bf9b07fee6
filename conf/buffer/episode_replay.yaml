# A team's past episodes.
defaults: [/schema/buffer/episode_replay@_here_]
