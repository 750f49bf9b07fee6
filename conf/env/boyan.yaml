# Boyan's chain.
defaults: [/schema/env/boyan@_here_]
