# Sarsa(λ): TD(λ) towards the value of the action that is taken next.
defaults: [/schema/agent/sarsa@_here_]
