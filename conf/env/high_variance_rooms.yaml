# Rooms, with importance ratios of up to 50.
defaults: [/schema/env/high_variance_rooms@_here_]
